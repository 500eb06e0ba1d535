"""Downloads all-MiniLM-L6-v2, and writes its word table as raw floats, and a text's sentences as lines of token ids."""

import argparse
import re
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path, help="where words.f32 and sentences.txt go")
    arguments = parser.parse_args()
    try:
        text = arguments.text.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {arguments.text} as UTF-8: {error}")
    with safe_open(hf_hub_download(REPOSITORY, "model.safetensors"), "numpy") as weights:
        weights.get_tensor("embeddings.word_embeddings.weight").tofile(arguments.folder / "words.f32")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    sentences = tokenizer.encode_batch(re.split(r"(?<=[.!?;:])\s+|\n\s*\n", text), add_special_tokens=False)
    lines = [" ".join(map(str, sentence.ids)) + "\n" for sentence in sentences if sentence.ids]
    (arguments.folder / "sentences.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
