#pragma once

// The public ops of this folder, on which those of the folders beneath it are built.

#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/complex.h"
#include "reel/core/ops/conversion.h"
#include "reel/core/ops/creation.h"
#include "reel/core/ops/indexing.h"
#include "reel/core/ops/joining.h"
#include "reel/core/ops/logic.h"
#include "reel/core/ops/math.h"
#include "reel/core/ops/reduction.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/ops/slicing.h"
#include "reel/core/ops/trigonometry.h"
