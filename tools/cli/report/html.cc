#include "reel/tools/cli/report/html.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace reel::cli {
namespace {

constexpr std::string_view kHead = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c1e21; --faint: #60666e; --rule: #dfe2e6; --paper: #fff;
        --first: #2a6fd1; --second: #d9660f; --third: #1b8a6b }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e8eaed; --faint: #a0a6ae; --rule: #363a40; --paper: #17191c;
          --first: #5c9bf0; --second: #f0903f; --third: #45c49f }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p, li { overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.1rem; margin: 2rem 0 .4rem }
p { color: var(--faint); margin: .2rem 0 .6rem }
section { min-width: 0; overflow-x: auto }
.figures { display: flex; flex-wrap: wrap; gap: .6rem 2.5rem; margin-top: 1.4rem; color: var(--faint) }
.figures b { display: block; font-size: 1.6rem; color: var(--ink) }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 0 2.5rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem 1rem .2rem 0; text-align: left; vertical-align: top;
         border-bottom: 1px solid var(--rule); overflow-wrap: break-word; max-width: 46rem }
.matrix th, .matrix td { padding: .3rem .6rem; text-align: right; max-width: 10rem }
.matrix td { background: color-mix(in srgb, var(--first) calc(var(--share) * 65%), transparent) }
.bar { display: inline-block; height: .7rem; margin-right: .5rem; background: var(--first) }
svg { width: 100%; max-width: 30rem; font-size: 12px }
svg text { fill: var(--faint) }
svg .rule { stroke: var(--rule) }
svg polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
svg circle { fill: currentColor }
.series0 { color: var(--first) }
.series1 { color: var(--second) }
.series2 { color: var(--third); stroke-dasharray: 5 3 }
pre { font-size: 13px; margin: 0 }
</style>)";

}  // namespace

std::string escaped(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string element(std::string_view opening, std::string_view html) {
  return absl::StrCat("<", opening, ">", html, "</", opening.substr(0, opening.find(' ')), ">\n");
}

std::string section(std::string_view title, std::string_view note, std::string_view html) {
  return element("section", element("h2", escaped(title)) +
                                (note.empty() ? "" : element("p", escaped(note))).append(html));
}

std::string figure(std::string_view value, std::string_view name) {
  return element("div", element("b", escaped(value)) + escaped(name));
}

std::string html_table(const std::vector<std::vector<std::string>>& rows) {
  std::string html;
  for (const std::vector<std::string>& row : rows) {
    std::string cells;
    for (const std::string& cell : row) cells += element(html.empty() ? "th" : "td", escaped(cell));
    html += element("tr", cells);
  }
  return element("table", html);
}

std::string html_page(std::string_view title, std::string_view html) {
  const std::string head = absl::StrCat(kHead, element("title", escaped(title)));
  return "<!doctype html>\n" +
         element("html lang=\"en\"", element("head", head) + element("body", html));
}

}  // namespace reel::cli
