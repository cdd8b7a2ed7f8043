// Usage: check_vocabulary VOCABULARY.gguf
// Encodes the texts of the ".inp" file beside one of llama.cpp's test vocabularies, and compares
// their tokens with the lines of its ".out" file.

#include <iostream>
#include <iterator>
#include <sstream>
#include <string>

#include "reel/lm.h"

int main(int argc, char** argv) try {
  using namespace reel;
  if (argc != 2)
    throw Error(ErrorKind::kInvalidArgument, "usage: check_vocabulary VOCABULARY.gguf");
  const std::string path = argv[1];
  const lm::Tokenizer tokenizer = lm::load_tokenizer(path);
  const std::string separator = "\n__ggml_vocab_test__\n";
  const std::string texts = data::read_bytes(path + ".inp");
  std::istringstream lines(data::read_bytes(path + ".out"));
  int count = 0;
  int wrong = 0;
  std::size_t start = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const std::size_t end = texts.find(separator, start);
    const std::string text = texts.substr(start, end - start);
    start = end + separator.size();
    std::istringstream numbers(line);
    const std::vector<lm::Token> expected(std::istream_iterator<lm::Token>(numbers), {});
    if (tokenizer.encode(text, {.add_special = false}) == expected &&
        tokenizer.decode(expected) == text)
      continue;
    std::cout << "differs: " << text << '\n';
    ++wrong;
  }
  std::cout << count - wrong << " of " << count << " texts give their tokens, and back\n";
  return wrong == 0 && count > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "check_vocabulary: " << error.what() << '\n';
  return 1;
}
