#pragma once

// These build a global, or run a function, before the globals of the program, which may then use
// Reel in their own initialisers.
#define REEL_EARLY [[gnu::init_priority(1000)]]
#define REEL_AT_START [[gnu::constructor(1000)]]
