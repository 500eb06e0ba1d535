#include "encapsulate/encapsulate.h"

#include <xjit/graph/encapsulation_rules.h>

#include "encapsulate/tensorflow.h"
#include "output.h"

namespace xjit::tools {

absl::StatusOr<ExitStatus> RunEncapsulate(const EncapsulateArguments& arguments) {
  absl::StatusOr<ModelFile> file = ReadModelFile(arguments.input);
  if (!file.ok()) return file.status();
  if (file->kind != FileKind::kGraphDef && file->kind != FileKind::kSavedModel) {
    return absl::InvalidArgumentError(file->path.string() +
                                      ": the wrong kind of file; want a GraphDef (binary or text) or a SavedModel");
  }
  const absl::StatusOr<Destination> destination = ChooseDestination(*file, arguments.output);
  if (!destination.ok()) return destination.status();

  const absl::StatusOr<Encapsulated> result =
      EncapsulateTensorFlow(*file, {arguments.keep, arguments.soft_placement}, destination->text);
  if (CauseOf<ClusterError>(result.status())) {
    PrintRefusal(result.status(), arguments.json);
    return ExitStatus::kRejected;
  }
  if (!result.ok()) return result.status();
  if (absl::Status status = WriteModel(*destination, result->bytes, {}); !status.ok()) return status;
  arguments.json ? PrintAsJson(result->report) : PrintPlain(result->report);
  return ExitStatus::kDone;
}

}  // namespace xjit::tools
