#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/ir/builder.h"

namespace reel::internal {

// A Tape's recorder. Its tensors have values, which the program can use in ways that no op shows.
// A graph would freeze those values, so the recorder notes where they go.
class TapeRecorder final : public Builder {
 public:
  TapeRecorder() : Builder(Mode::kEager) {}

  void note_read(const Tensor& tensor, std::string_view reader) override;
  void note_new_variable(const Tensor& value) override;

  // Throws kTrace if `graph`, which `finish` made with these inputs, may have frozen something that
  // differs from call to call.
  void check_nothing_is_frozen(const Function& graph, std::span<const Tensor> inputs) const;

 private:
  struct Read {
    ValueId value;
    std::string reader;
  };

  // For each value, the index of one of `sources` from which it is computed, or -1.
  std::vector<int> trace_back(const ValueIds& sources) const;

  std::vector<Read> reads_;
  ValueIds starting_values_;  // Of the Variables that were made on the tape.
};

}  // namespace reel::internal
