//! Writes a page as Markdown, for a comment on a pull request.
//!
//! Only a code span is safe from markup, links and mentions alike, so every name is one, and so is
//! any word that is more than letters, digits and plain punctuation.

use super::page::{Block, Line, Page, Span, Table};
use crate::text::{Inert, grouped};

/// GitHub refuses a longer comment.
const MAX_CHARACTERS: usize = 65_536;

impl Page {
    pub fn markdown(&self) -> String {
        let full = self.blocks(true);
        if full.chars().count() < MAX_CHARACTERS {
            return full;
        }
        self.blocks(false) + "\n\nThe details are too long for a comment. `--format text` has them."
    }

    fn blocks(&self, with_details: bool) -> String {
        let blocks = self.0.iter().filter_map(|block| match block {
            Block::Heading(heading) => Some(format!("### {}", line(heading))),
            Block::Warning(text) => Some(format!("> **{}**", prose(text))),
            Block::List(lines) => {
                Some(joined(lines.iter().map(|it| format!("- {}", line(it))), "\n"))
            }
            Block::Table(rows) => Some(table(rows)),
            Block::Details(title, page) => with_details.then(|| {
                let title = maud::html!((title)).into_string();
                format!(
                    "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                    page.blocks(true)
                )
            }),
        });
        joined(blocks, "\n\n")
    }
}

fn line(spans: &Line) -> String {
    spans.iter().map(span).collect()
}

fn span(span: &Span) -> String {
    match span {
        Span::Words(text) => prose(text),
        Span::Strong(_, text) => format!("**{}**", prose(text)),
        Span::Name(text) => code(text),
        Span::Number(number) => grouped(*number),
    }
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |column| if table.is_numeric(column) { "--:" } else { "---" }.to_owned();
    let header = table.header.iter().map(ToString::to_string).collect();
    let rules = (0..table.header.len()).map(rule).collect();
    let body = table.rows.iter().map(|cells| cells.iter().map(span).collect());
    joined([header, rules].into_iter().chain(body).map(row), "\n")
}

/// A sentence, in which backticks may mark names.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let has_plain_letters =
            word.chars().all(|it| it.is_ascii_alphanumeric() || "%(),-.:;'\"".contains(it));
        has_plain_letters && !word.to_lowercase().contains("www.")
    };
    let word = |word: &str| if is_plain(word) { word.to_owned() } else { code(word) };
    let mut written = String::new();
    for (index, part) in text.split('`').enumerate().filter(|(_, part)| !part.is_empty()) {
        let part = if index % 2 == 1 { code(part) } else { joined(part.split(' ').map(word), " ") };
        // Two spans that touch would share their backticks, and so be no spans at all.
        if written.ends_with('`') && part.starts_with('`') {
            written.push(' ');
        }
        written += &part;
    }
    written
}

fn code(text: &str) -> String {
    // A backtick would end the span, and a bar the table's cell.
    let text = Inert(text).to_string().replace('`', r"\u{60}").replace('|', r"\u{7c}");
    format!("`{}`", if text.is_empty() { " " } else { &text })
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_backticks() {
        let reason = "agent `x`<img src=y>`` @all www.example.com`: 3 runs";
        assert_eq!(prose(reason), "agent `x` `<img` `src=y>` `@all` `www.example.com` `: 3 runs`");
    }
}
