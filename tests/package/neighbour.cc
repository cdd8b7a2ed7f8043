// A program that has functions of its own with the names of Reel's dependencies, and that never
// includes <iostream>. Reel must call none of them, and must still be able to print and throw.

#include <cstdlib>

#include "reel/reel.h"

extern "C" {
void crc32_z() { std::abort(); }
void crc32() { std::abort(); }
void gzopen() { std::abort(); }
void inflate() { std::abort(); }
void sqlite3_open_v2() { std::abort(); }
}

int main() {
  using namespace reel;
  const nn::Linear model(96, 128);
  const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()));
  trainer.fit(data::Loader(data::TensorDataset(ones({4, 96}), ones({4, 128}))));
  save_graph(trainer.graph(), "neighbour.json");
  data::read_bytes("neighbour.json");
  try {
    load_graph("absent.json");
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kFile ? 0 : 1;
  }
  return 1;
}
