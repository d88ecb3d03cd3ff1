// Checks the node limits on serialized protobuf, because parsing too many nodes takes gigabytes.
#pragma once

#include "ingot/Support/Error.h"

namespace google::protobuf {
class Descriptor;
} // namespace google::protobuf

namespace ingot::importer {

/// Rejects a serialized `root` message that holds too many `node` messages, or nests them too
/// deeply. Malformed bytes are left for the parser to report.
Error checkNodeCount(StringRef bytes, const google::protobuf::Descriptor &root,
                     const google::protobuf::Descriptor &node);

} // namespace ingot::importer
