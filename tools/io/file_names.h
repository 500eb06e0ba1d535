// What the name of a file says of its format. Letter case never matters.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace xjit::tools {

/// `extensions` is a list with spaces, such as ".h5 .hdf5".
inline bool HasExtension(const std::filesystem::path& path, const char* extensions) {
  const std::string found = absl::AsciiStrToLower(path.extension().string());
  for (const absl::string_view extension : absl::StrSplit(extensions, ' ')) {
    if (extension == found) return true;
  }
  return false;
}

/// Whether the name means protobuf's text format.
inline bool HasTextExtension(const std::filesystem::path& path) {
  return HasExtension(path, ".pbtxt .pbtext .txtpb .textpb .textproto .prototxt");
}

/// Whether TensorFlow would take the file for the graph of the SavedModel in its folder.
inline bool IsSavedModelName(const std::filesystem::path& path) {
  return path.filename() == "saved_model.pb" || path.filename() == "saved_model.pbtxt";
}

/// What the name means, if that is a format in which xjit neither reads nor writes a graph.
inline std::optional<std::string> OtherFormat(const std::filesystem::path& path) {
  constexpr std::pair<const char*, const char*> kFormats[] = {
      {".json .onnxjson", "JSON"},
      {".onnxtxt .onnxtext", "ONNX's textual syntax"},
      {".ort", "an ONNX Runtime (ORT format) model"},
      {".meta", "a checkpoint's MetaGraphDef"},
      {".ckpt .index", "a checkpoint"},
      {".cpb", "a chunked SavedModel"},
      {".tflite .lite", "a TensorFlow Lite model"},
      {".keras .h5 .hdf5", "a Keras model"},
      {".pt .pth .pt2 .pte", "a PyTorch file"},
      {".safetensors .gguf .npy .npz", "a file of weights"},
      {".mlmodel .mlpackage", "a Core ML model"},
      {".engine .plan .trt", "a TensorRT engine"},
      {".mlir .mlirbc", "an MLIR module"},
      {".config .cfg .yaml .yml .toml", "a configuration"},
      {".xml .html .dot .svg .png .pdf", "a document or a drawing"},
      {".zip .tar .gz .tgz .bz2 .xz .zst", "an archive"},
  };
  for (const auto& [extensions, format] : kFormats) {
    if (HasExtension(path, extensions)) return format;
  }
  return std::nullopt;
}

}  // namespace xjit::tools
