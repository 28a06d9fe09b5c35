// Programs include the runtime API under either name.
#pragma once
#include "cuda_runtime.h"
