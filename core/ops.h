#pragma once

// Every public op.

#include "reel/core/ops/basic.h"
#include "reel/core/ops/linalg/einsum.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/nn/activations.h"
#include "reel/core/ops/nn/attention.h"
#include "reel/core/ops/nn/convolution.h"
#include "reel/core/ops/nn/dropout.h"
#include "reel/core/ops/nn/normalization.h"
#include "reel/core/ops/nn/pooling.h"
#include "reel/core/ops/nn/resampling.h"
#include "reel/core/ops/statistics/cumulative.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/ops/statistics/sampling.h"
#include "reel/core/ops/statistics/segments.h"
#include "reel/core/ops/statistics/sorting.h"
#include "reel/core/ops/statistics/statistics.h"
