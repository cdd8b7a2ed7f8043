// Writes the inputs of every row into a folder, and prints a line for each of its references: the
// key, a tab, and the Python expression. ../golden/update runs it.

#include <filesystem>
#include <iostream>

#include "tests/op_table/op_cases.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const reel::test::OpCase& row : reel::test::op_cases()) {
    for (const reel::DType dtype : row.reference_dtypes()) {
      const auto folder = std::filesystem::path(argv[1]) / row.key(dtype);
      std::filesystem::create_directory(folder);
      char name = 'a';
      for (const reel::Tensor& input : row.inputs(dtype)) {
        save_npy(input, folder / (name++ + std::string(".npy")));
      }
      std::cout << row.key(dtype) << '\t' << row.reference << '\n';
    }
  }
}
