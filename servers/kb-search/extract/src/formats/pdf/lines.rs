//! A page's lines in reading order, and its paragraphs from those.
//!
//! Word processors, TeX and browsers draw text in the order in which it is read, so that order is
//! kept. The library's own, which is guessed from positions, pulls words out of their sentences
//! where fonts alternate, as they do in Chinese with Latin words.

use pdf_oxide::annotation_types::AnnotationFlags;
use pdf_oxide::document::ReadingOrder;
use pdf_oxide::layout::TextSpan;
use pdf_oxide::{Annotation, PdfDocument};

use super::letters::plain_letters;
use crate::document::single_spaced;

/// Lengths are in points, and `baseline` rises up the page.
#[derive(Default)]
pub struct Line {
    pub text: String,
    left: f32,
    right: f32,
    baseline: f32,
    font_size: f32,
    has_columns: bool,
    /// All in a typewriter font, as listings are.
    is_code: bool,
}

pub fn of_page(pdf: &PdfDocument, page: usize) -> pdf_oxide::Result<Vec<Line>> {
    // Plain `extract_spans` parses the page three times, and turns `~user` and `^D` into accented letters.
    let mut spans = pdf.extract_spans_with_reading_order(page, ReadingOrder::TopToBottom)?;
    spans.retain(|span| !span.text.is_empty());
    let annotations = pdf.get_annotations(page).unwrap_or_default();
    let unplaced = |text: &str| Line { text: text.to_owned(), ..Line::default() };
    let mut lines: Vec<Line> = if needs_the_library(&spans, &annotations) {
        pdf.extract_text(page)?.lines().map(unplaced).collect()
    } else {
        spans.sort_by_key(|span| span.sequence);
        set_in_lines(&spans).into_iter().chain(annotations.iter().filter_map(stamp).map(unplaced)).collect()
    };
    for line in &mut lines {
        line.text = single_spaced(&plain_letters(&line.text));
        line.mark_item();
        line.shorten_leader();
    }
    lines.retain(|line| !line.text.is_empty());
    Ok(lines)
}

/// Whether the page is written in another direction, or has form fields, which are not among its spans.
fn needs_the_library(spans: &[TextSpan], annotations: &[Annotation]) -> bool {
    let is_turned = |span: &&TextSpan| span.wmode != 0 || span.rotation_degrees.abs() > 1.0;
    let is_right_to_left =
        |c: char| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    let is_filled_in =
        |annotation: &Annotation| annotation.field_value.is_some() || annotation.subtype.as_deref() == Some("FreeText");
    2 * spans.iter().filter(is_turned).count() > spans.len()
        || spans.iter().any(|span| span.text.contains(is_right_to_left))
        || annotations.iter().any(is_filled_in)
}

/// The words of a stamp that can be seen.
fn stamp(annotation: &Annotation) -> Option<&str> {
    const UNSEEN: u32 = AnnotationFlags::INVISIBLE | AnnotationFlags::HIDDEN | AnnotationFlags::NO_VIEW;
    let is_stamp = annotation.subtype.as_deref() == Some("Stamp") && annotation.flags.bits() & UNSEEN == 0;
    annotation.contents.as_deref().filter(|_| is_stamp)
}

fn set_in_lines(spans: &[TextSpan]) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for span in spans {
        let (left, baseline, font_size) = (span.bbox.x, span.bbox.y, span.font_size);
        let right = left + span.bbox.width;
        // Every Chinese font is of one width.
        let is_code = span.is_monospace && !span.text.contains(is_wide);
        // A footnote's mark is raised, but by less than this.
        let is_level = |line: &&mut Line| (line.baseline - baseline).abs() < 0.6 * line.font_size.max(font_size);
        let Some(line) = lines.last_mut().filter(is_level) else {
            lines.push(Line { text: span.text.clone(), left, right, baseline, font_size, has_columns: false, is_code });
            continue;
        };
        // Justified Chinese has room between its characters that is no space.
        let gap = (left - line.right) / font_size;
        let space = if line.text.ends_with(is_wide) && span.text.starts_with(is_wide) { 0.7 } else { 0.15 };
        if gap > space || gap < -2.0 {
            line.text.push(' ');
        }
        line.text.push_str(&span.text);
        line.has_columns |= gap > 1.5;
        line.is_code &= is_code || span.text.trim().is_empty();
        line.right = right;
        if font_size > line.font_size {
            (line.baseline, line.font_size) = (baseline, font_size);
        }
    }
    lines
}

/// Undoes the line breaks inside sentences, which would split Chinese words and hyphenated ones.
pub fn unwrapped(lines: &[Line]) -> String {
    let mut text = lines.first().map_or(String::new(), |line| line.text.clone());
    for [above, line] in lines.array_windows() {
        let is_hyphenated = above.text.strip_suffix('-').is_some_and(|start| start.ends_with(char::is_lowercase));
        if is_hyphenated && line.text.starts_with(char::is_lowercase) {
            text.pop();
        } else if above.baseline - line.baseline > 2.8 * above.font_size.min(line.font_size) {
            text.push_str("\n\n");
        } else if !above.runs_on_to(line) {
            text.push('\n');
        } else if !(is_hyphenated || above.text.ends_with(is_wide) && line.text.starts_with(is_wide)) {
            text.push(' ');
        }
        text.push_str(&line.text);
    }
    text
}

impl Line {
    /// Office draws its bullets from symbol fonts, whose characters mean nothing outside them.
    fn mark_item(&mut self) {
        if let Some(item) =
            self.text.strip_prefix(|c| matches!(c, '\u{f020}'..='\u{f0ff}')).filter(|rest| rest.starts_with(' '))
        {
            self.text = format!("•{item}");
        }
    }

    /// The dots that lead to a page number in a table of contents would fill most of its passages.
    fn shorten_leader(&mut self) {
        let entry = [". . . . .", "........"].into_iter().find_map(|dots| self.text.split_once(dots));
        let entry = entry.map(|(title, rest)| (title.trim_end(), rest.trim_start_matches(['.', ' '])));
        if let Some((title, page)) = entry.filter(|(_, page)| page.chars().all(char::is_alphanumeric)) {
            (self.text, self.has_columns) = (format!("{title} … {page}"), true);
        }
    }

    /// Whether this line ended only because the next word did not fit.
    fn runs_on_to(&self, next: &Line) -> bool {
        let longest_word = if next.text.starts_with(is_wide) { 2.5 } else { 7.0 };
        let is_full =
            self.right + longest_word * self.font_size > next.right && self.right - self.left > 12.0 * self.font_size;
        let starts_an_item = next.text.starts_with(['•', '●', '-', '$', '#']);
        is_full
            && (self.font_size - next.font_size).abs() < 0.6
            && !(self.has_columns || next.has_columns || self.is_code && next.is_code || starts_an_item)
            && !self.text.ends_with(['.', ':', ';', '{', '}', '。', '：', '；', '！', '？'])
    }
}

/// Chinese and Japanese, which put no spaces between words.
fn is_wide(character: char) -> bool {
    matches!(character, '\u{2e80}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}' | '\u{20000}'..='\u{323af}')
}
