#pragma once

#include "tests/support.h"

// Makes the files that readers are tested on.
namespace reel {

std::string gzipped(const std::string& text);

// In the test's folder, by running `sql`.
std::filesystem::path write_database(const std::string& name, const std::string& sql);

// The numbers with commas between them, in enough digits to be read back.
std::string comma_separated(const std::vector<float>& numbers);

// A line of 116 cells for each sample.
std::string sample_csv(const std::vector<data::LocalSample>& samples);

// SQL for a table with the column `key` and then one for each feature, or each label. The keys
// count from 0.
std::string sample_table(const std::string& name, const std::string& key,
                         const std::vector<data::LocalSample>& samples,
                         std::vector<float> data::LocalSample::* part);

// An IDX file of bytes.
std::string idx_bytes(const Tensor& array);

}  // namespace reel
