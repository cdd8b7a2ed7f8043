#pragma once

// Training on several processes. This is the target //:mpi, which brings in Open MPI.

#include "reel/training/parallel/mpi/world.h"
