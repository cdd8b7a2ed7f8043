#pragma once

// ONNX models as graphs. This is the target //:onnx, which brings in protobuf.

#include "reel/graph/onnx/onnx.h"
