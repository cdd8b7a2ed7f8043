#pragma once

// Language models: Llama, Qwen2 and GPT-2, from GGUF files and Hugging Face folders.

#include "reel/reel.h"
#include "reel/training/lm/files/load.h"
#include "reel/training/lm/generate.h"
#include "reel/training/lm/model.h"
#include "reel/training/lm/session.h"
#include "reel/training/lm/tokenizer/text_stream.h"
#include "reel/training/lm/tokenizer/tokenizer.h"
