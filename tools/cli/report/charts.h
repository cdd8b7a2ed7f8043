#pragma once

#include <string>
#include <vector>

// Charts as SVG, for html_page.
namespace reel::cli {

struct Curve {
  std::string name;
  std::vector<double> values;  // One to an epoch.
};

// Up to three curves.
std::string curve_chart(const std::vector<Curve>& curves, int first_epoch = 1);

// A point for each pair, about the line on which the two are equal.
std::string scatter_chart(const std::vector<double>& actual, const std::vector<double>& predicted);

}  // namespace reel::cli
