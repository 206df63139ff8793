//! The chain between two known texts. With both known, no language model is needed.

use super::steps::code_pages::CodePage;
use super::{Chain, Escape, Loss, Step};
use crate::charset::Charset;
use crate::markup::expand_references;

/// Returns the chain of up to three misreadings or one loss or escaping that turns `original` into `displayed`.
pub fn infer_chain(original: &str, displayed: &str) -> Option<Chain> {
    if original == displayed {
        return None;
    }
    let steps =
        infer_escape_step(original, displayed).or_else(|| infer_loss_step(original, displayed)).map(|step| vec![step]);
    steps.or_else(|| (1..=3).find_map(|depth| infer_misdecoding_steps(original, displayed, depth))).map(Chain)
}

fn infer_escape_step(original: &str, displayed: &str) -> Option<Step> {
    let is_escaped = |escape| match escape {
        Escape::Reference => expand_references(displayed, false) == original,
        _ => Chain::from([Step::Escaped { escape }]).stages(original)[1].text.eq_ignore_ascii_case(displayed),
    };
    let markers = [('&', Escape::Reference), ('%', Escape::Percent), ('\\', Escape::Backslash)];
    markers
        .into_iter()
        .find(|&(mark, escape)| displayed.contains(mark) && is_escaped(escape))
        .map(|(_, escape)| Step::Escaped { escape })
}

/// Returns true if `displayed` is `original` with some non-ASCII characters left out or replaced by marks.
fn infer_loss_step(original: &str, displayed: &str) -> Option<Step> {
    let survives = |mark: Option<char>| {
        let mut kept = displayed.chars().filter(|&c| Some(c) != mark).peekable();
        let all_known = original.chars().all(|c| kept.next_if_eq(&c).is_some() || !c.is_ascii() || Some(c) == mark);
        all_known && kept.peek().is_none() && !original.is_ascii()
    };
    let marks = [(None, Loss::Dropped), (Some('?'), Loss::QuestionMark), (Some('\u{fffd}'), Loss::Replacement)];
    marks.into_iter().find(|&(mark, _)| survives(mark)).map(|(_, loss)| Step::Lost { loss })
}

fn infer_misdecoding_steps(original: &str, displayed: &str, depth: usize) -> Option<Vec<Step>> {
    // Strict ISO-8859-1 is second only to the charset that the web means by that name.
    let others = || CodePage::list_code_pages().filter(|&page| page != CodePage::WESTERN).map(CodePage::charset);
    let list_decoders = || [Charset::Windows1252, Charset::Latin1].into_iter().chain(others()).chain([Charset::Utf8]);
    if depth > 1 {
        // Text is saved as UTF-8 between two misreadings, so the last one can be undone exactly.
        return list_decoders().filter(|&read| read != Charset::Utf8).find_map(|read| {
            let earlier = String::from_utf8(read.encode(displayed)?).ok().filter(|earlier| earlier != displayed)?;
            let mut steps = infer_misdecoding_steps(original, &earlier, depth - 1)?;
            steps.push(Step::Misread { written: Charset::Utf8, read });
            Some(steps)
        });
    }
    [Charset::Utf8].into_iter().chain(CodePage::list_code_pages().map(CodePage::charset)).find_map(|written| {
        let bytes = written.encode(original)?;
        let read = list_decoders().find(|&read| decodes_to_text(&bytes, read, displayed))?;
        Some(vec![Step::Misread { written, read }])
    })
}

fn decodes_to_text(bytes: &[u8], read: Charset, displayed: &str) -> bool {
    match read.is_single_byte() {
        true => bytes.iter().map(|&byte| read.character(byte)).eq(displayed.chars()),
        false => read.decode(bytes) == displayed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn infers_each_kind_of_step() {
        let describe_chain =
            |original, displayed| infer_chain(original, displayed).map(|chain| chain.to_string()).unwrap_or_default();
        assert_eq!(describe_chain("é", "Ã©"), "written as UTF-8 and read as windows-1252");
        assert_eq!(describe_chain("’", "â\u{80}\u{99}"), "written as UTF-8 and read as ISO-8859-1");
        assert_eq!(infer_chain("é", "ÃƒÂ©").unwrap().0.len(), 2);
        assert_eq!(describe_chain("мир", "ìèð"), "written as windows-1251 and read as windows-1252");
        assert_eq!(describe_chain("naïve", "na?ve"), "characters replaced by ?");
        assert_eq!(describe_chain("naïve", "nave"), "characters dropped");
        assert_eq!(describe_chain("a&é", "a&amp;&eacute;"), "escaped again");
        assert_eq!(describe_chain("naïve", "native"), "");
    }
}
