//! Prints the damage in some archives, through the library: `cargo run --example scan -- corpus/site.warc.gz`.

use mojiscope::archive::Problem;
use mojiscope::rules::Verdict;
use mojiscope::scan::Scanner;

fn main() -> Result<(), Problem> {
    let stats = Scanner::default().scan(std::env::args_os().skip(1), |page| {
        let page = page?;
        if page.verdict == Verdict::Damaged {
            let most_severe = &page.findings[0];
            // Text from an archive may hold control codes, which `{:?}` escapes.
            println!("{:?}: {}, {} times", page.uri, most_severe.rule, most_severe.count);
        }
        Ok(())
    })?;
    println!("{} pages in {} records", stats.pages, stats.records);
    Ok(())
}
