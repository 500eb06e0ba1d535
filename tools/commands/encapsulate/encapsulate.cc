#include "commands/encapsulate/encapsulate.h"

#include <xjit/encapsulate.h>

#include "commands/encapsulate/tensorflow.h"
#include "io/output.h"

namespace xjit::tools {

absl::StatusOr<ExitStatus> RunEncapsulate(const EncapsulateArguments& arguments) {
  absl::StatusOr<ModelFile> file = ReadModelFile(arguments.input);
  if (!file.ok()) return file.status();
  if (file->kind != FileKind::kGraphDef && file->kind != FileKind::kSavedModel) {
    return WrongKind(*file, "a GraphDef or a SavedModel");
  }
  const absl::StatusOr<Destination> destination = ChooseDestination(*file, arguments.output);
  if (!destination.ok()) return destination.status();

  absl::StatusOr<Encapsulated> result =
      EncapsulateTensorFlow(*file, {arguments.keep, arguments.soft_placement}, destination->text);
  if (CauseOf<ClusterError>(result.status())) {
    PrintRefusal(result.status(), arguments.json);
    return ExitStatus::kRejected;
  }
  if (!result.ok()) return result.status();
  LaunchReport& report = result->report;
  report.dry_run = !arguments.output;
  const absl::Status written =
      WriteModel(*destination, result->bytes, {}, [&] { arguments.json ? PrintAsJson(report) : PrintPlain(report); });
  if (!written.ok()) return written;
  return ExitStatus::kDone;
}

}  // namespace xjit::tools
