//! Perdure's speed as a multiple of its peers', as bars in an SVG.
//!
//! An image cannot see the page that it is on, so it has no background, and its colours are middle
//! tones that show on light and dark alike.

use anyhow::{Result, ensure};

use crate::results::Results;
use crate::workloads::headlines::{HEADLINES, Headline};

const WIDTH: f64 = 760.0;
const ROW_HEIGHT: f64 = 26.0;
const FIRST_ROW_Y: f64 = 54.0;
const HALF_BAR: f64 = 8.0;
const LABELS_END_X: f64 = 290.0;
const PEERS_X: f64 = 302.0;
/// Where the scale has 1.
const LEVEL_X: f64 = 536.0;
const DOUBLING_WIDTH: f64 = 48.0;
/// A bar that leaves the scale ends in a point, just beyond it.
const TICKS: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0];
const POINT_WIDTH: f64 = 10.0;
const INK: &str = "#747d88";
const FASTER: &str = "#2f81f7";
const SLOWER: &str = "#d9691f";
const TITLE: &str = "Perdure’s speed, as a multiple of its peer’s";

/// Fails, naming them all, unless the results have every one of [`HEADLINES`].
pub fn draw(results: &Results) -> Result<String> {
    let (mut bars, mut missing) = (Vec::new(), Vec::new());
    for headline in &HEADLINES {
        let Headline { workload, contestants, .. } = headline;
        match contestants.map(|it| results.median(workload, it).filter(|median| *median > 0.0)) {
            [Some(ours), Some(theirs)] => bars.push((headline, theirs / ours)),
            _ => missing.push(format!("{workload} ({})", contestants.join(" against "))),
        }
    }
    ensure!(
        missing.is_empty(),
        "the results lack these, which `cargo xtask bench` measures:\n  {}",
        missing.join("\n  ")
    );
    bars.sort_by(|(_, one), (_, other)| other.total_cmp(one));

    let bottom_y = row_y(bars.len()) - ROW_HEIGHT / 2.0;
    let height = bottom_y + 26.0;
    let ticks = String::from_iter(TICKS.map(|factor| tick(factor, bottom_y)));
    let rows = bars.iter().enumerate().map(|(index, &(it, factor))| row(it, factor, row_y(index)));
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">
<title>{TITLE}</title>
<text x="{LABELS_END_X}" y="22" text-anchor="end" font-weight="600">Work</text>
<text x="{PEERS_X}" y="22" font-weight="600">Peer</text>
<text x="{}" y="22" text-anchor="end" font-weight="600" fill="{SLOWER}">slower</text>
<text x="{}" y="22" font-weight="600" fill="{FASTER}">Perdure is faster</text>
{ticks}{}</svg>
"#,
        LEVEL_X - 8.0,
        LEVEL_X + 8.0,
        String::from_iter(rows)
    ))
}

fn row_y(index: usize) -> f64 {
    FIRST_ROW_Y + ROW_HEIGHT * index as f64
}

fn x_of(factor: f64) -> f64 {
    LEVEL_X + DOUBLING_WIDTH * factor.log2()
}

fn tick(factor: f64, bottom_y: f64) -> String {
    let (x, top_y, text_y) = (x_of(factor), FIRST_ROW_Y - ROW_HEIGHT * 0.75, bottom_y + 17.0);
    let opacity = if factor == 1.0 { 0.9 } else { 0.2 };
    format!(
        r#"<path d="M{x} {top_y}V{bottom_y}" stroke="{INK}" stroke-opacity="{opacity}"/>
<text x="{x}" y="{text_y}" text-anchor="middle" font-size="11">{factor}×</text>
"#
    )
}

/// A loss has its figure on the empty side of the scale, clear of the peer's name.
fn row(Headline { work, peer, .. }: &Headline, factor: f64, y: f64) -> String {
    let shown = factor.clamp(TICKS[0], TICKS[TICKS.len() - 1]);
    let end_x = x_of(shown);
    let tip_x = if shown == factor { end_x } else { end_x + POINT_WIDTH.copysign(factor - 1.0) };
    let (top_y, bottom_y, text_y) = (y - HALF_BAR, y + HALF_BAR, y + 4.5);
    let (figure_x, figure) = (tip_x.max(LEVEL_X) + 6.0, figure(factor));
    let colour = if factor < 1.0 { SLOWER } else { FASTER };
    format!(
        r#"<text x="{LABELS_END_X}" y="{text_y}" text-anchor="end">{work}</text>
<text x="{PEERS_X}" y="{text_y}" font-weight="600">{peer}</text>
<path d="M{LEVEL_X} {top_y}H{end_x:.1}L{tip_x:.1} {y}L{end_x:.1} {bottom_y}H{LEVEL_X}Z" fill="{colour}"/>
<text x="{figure_x:.1}" y="{text_y}" font-weight="600" fill="{colour}">{figure}×</text>
"#
    )
}

/// To two digits, which is all that another run would repeat.
fn figure(factor: f64) -> String {
    let last_digit = factor.log10().floor() - 1.0;
    let rounded = (factor / 10f64.powf(last_digit)).round() * 10f64.powf(last_digit);
    if rounded >= 1000.0 {
        return format!("{},{:03}", rounded as u64 / 1000, rounded as u64 % 1000);
    }
    format!("{rounded:.*}", -last_digit.min(0.0) as usize)
}
