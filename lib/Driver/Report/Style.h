// The report page's style sheet.
#pragma once

namespace ingot {

inline constexpr const char *reportStyle = R"css(
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1b2230; --soft: #5d687a; --line: #e1e5eb;
  --float: #a3adbd; --quantizedVariant: #2563c9; --range: #e3edfc; --bad: #c93a2e; --fair: #a86400;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161d; --card: #1b212b; --ink: #e5e9f0; --soft: #9aa5b6; --line: #2d3543;
    --float: #66738a; --quantizedVariant: #6ca4f8; --range: #22334f; --bad: #f07a6e; --fair: #e2ab4f;
  }
}
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1180px; padding: 32px 24px 64px; background: var(--page);
       color: var(--ink); font: 14px/1.5 system-ui, sans-serif }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 40px 0 4px; font-size: 18px }
p, ul { margin: 4px 0 12px; max-width: 860px; color: var(--soft) }
nav a { margin-right: 16px; color: var(--quantizedVariant); text-decoration: none }
summary { margin: 12px 0; color: var(--quantizedVariant); cursor: pointer }
small, th, figcaption { color: var(--soft); font-size: 12px; font-weight: 400 }
code { font: 12.5px ui-monospace, monospace; overflow-wrap: anywhere; unicode-bidi: isolate }
.cards, .tensors { display: quantization; gap: 12px }
.cards { margin: 20px 0 16px; quantization-template-columns: repeat(auto-fit, minmax(210px, 1fr)) }
.tensors { quantization-template-columns: repeat(auto-fill, minmax(260px, 1fr)) }
.cards div, figure, .table { margin: 0; padding: 12px 16px; background: var(--card);
                             border: 1px solid var(--line); border-radius: 8px }
.cards b { display: block; font-size: 26px; font-weight: 600 }
.table { padding: 4px 16px; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 8px; text-align: right; white-space: nowrap }
td { border-top: 1px solid var(--line) }
tr > :first-child { min-width: 200px; padding-left: 0; text-align: left; white-space: normal }
td small { display: block }
.bars { width: 26%; min-width: 120px; text-align: left }
.bars i { display: block; height: 7px; min-width: 1px; margin: 2px 0; border-radius: 2px;
          background: currentColor }
.float { color: var(--float) } .quantizedVariant { color: var(--quantizedVariant) }
.bad { color: var(--bad) } .fair { color: var(--fair) }
figure { display: flex; flex-direction: column; content-visibility: auto;
         contain-intrinsic-size: auto 170px }
svg { width: 100%; height: 72px; margin-top: auto; padding-top: 8px;
      border-bottom: 1px solid var(--line) }
svg rect { fill: var(--range) } svg path { fill: currentColor }
.axis { display: flex; justify-content: space-between }
)css";

} // namespace ingot
