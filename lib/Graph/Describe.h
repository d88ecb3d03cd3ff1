// Node descriptions that the text and DOT printers share.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// The attributes of a node on one line, without its bodies. Names are quoted and escaped.
std::string describeAttributes(const Node &node);

} // namespace ingot
