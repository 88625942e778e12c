use super::Role::{Other, Page, Sitemap, Stylesheet};
use super::format::Format;
use super::{Flaw, Link, Reader, Role, Visitor};

#[derive(Debug, Default, PartialEq)]
struct Seen {
    links: Vec<(Role, String)>,
    bytes: Vec<u8>,
}

impl Visitor for Seen {
    fn link(&mut self, link: Link<'_>, _: bool) {
        self.links.push((link.role, link.text().into_owned()));
    }

    fn passed(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }
}

type Outcome = (Option<Format>, Option<(usize, Flaw)>, Vec<(Role, String)>);

/// Fails if the size of the chunks changes anything, or if a byte is lost.
fn read(xml: &str, is_expected: bool) -> Outcome {
    let [whole, rest @ ..] = [usize::MAX, 1, 7].map(|size| {
        let (mut reader, mut seen) = (Reader::new(is_expected), Seen::default());
        xml.as_bytes().chunks(size).for_each(|chunk| reader.push(chunk, &mut seen));
        reader.finish(&mut seen);
        assert_eq!(seen.bytes, xml.as_bytes());
        (reader.outline.format, reader.outline.fault.map(|it| (it.line, it.flaw)), seen.links)
    });
    assert!(rest.iter().all(|it| *it == whole), "{xml}: {whole:?} {rest:?}");
    whole
}

#[test]
fn each_format_gives_its_urls() {
    for (xml, format, links) in [
        (
            "\u{feff}<?xml version='1.0'?><?xml-stylesheet href='/x'?>\n<urlset><url><loc> /a?b&amp;c=&#50; </loc>\
             <xhtml:link a='>' href='/es'/><image:image><image:loc><![CDATA[/ñ&amp;]]></image:loc>\
             <image:title>/no</image:title></image:image></url></urlset><!-- cached -->\n",
            Format::Urlset,
            &[(Stylesheet, "/x"), (Page, "/a?b&c=2"), (Other, "/es"), (Other, "/ñ&amp;")][..],
        ),
        (
            "<s:sitemapindex><s:sitemap><s:loc>/1.xml</s:loc></s:sitemap></s:sitemapindex>",
            Format::Index,
            &[(Sitemap, "/1.xml")],
        ),
        (
            "<rss><channel><link>/</link><atom:link href='/feed'/><item><link>/a</link><guid>/no</guid>\
             <description><![CDATA[<link>/no</link>]]></description><enclosure url='/e'/></item></channel></rss>",
            Format::Rss,
            &[(Other, "/"), (Other, "/feed"), (Page, "/a"), (Other, "/e")],
        ),
        (
            "<feed><id>/no</id><link href='/'/><entry><link href='/a'/><link rel='enclosure' href='/e'/>\
             <content><div><link href='/no'/></div></content></entry></feed>",
            Format::Atom,
            &[(Other, "/"), (Page, "/a"), (Other, "/e")],
        ),
    ] {
        let links = links.iter().map(|(role, url)| (*role, url.to_string())).collect();
        assert_eq!(read(xml, false), (Some(format), None, links));
    }
}

#[test]
fn the_first_fault_is_kept_with_its_line() {
    let warning = "<br />\n<b>Warning</b>: a &gt; b in <b>x.php</b> on line <b>3</b><br />\n";
    let (entry, stray) = ("<url><loc>/a</loc></url>", |text: &str| Flaw::Stray(text.into()));
    let broken = |cause: &str| Flaw::Broken(cause.into());
    for (xml, line, flaw) in [
        (format!("{warning}<?xml version='1.0'?><urlset>{entry}</urlset>"), 1, stray(warning)),
        (format!("<urlset>\n{warning}{entry}</urlset>"), 2, stray(warning)),
        (format!("<urlset>{entry}</urlset>\n{warning}"), 2, stray(warning)),
        (format!("\n<?xml version='1.0'?><urlset>{entry}</urlset>"), 2, Flaw::LeadingSpace),
        (format!("<urlset>{entry}\n<url>"), 2, broken("the file is cut short")),
        (format!("<urlset>{entry}<url></loc>"), 1, broken("</loc> does not close <url>")),
        ("<urlset><url><loc>/?a&b=1</loc></url></urlset>".into(), 1, Flaw::Ampersand("&b".into())),
        (
            "<urlset><url><loc>/&nbsp;</loc></url></urlset>".into(),
            1,
            Flaw::Ampersand("&nbsp".into()),
        ),
    ] {
        let (format, fault, links) = read(&xml, false);
        assert_eq!((format, fault, links.len()), (Some(Format::Urlset), Some((line, flaw)), 1));
    }
}

#[test]
fn other_documents_are_not_taken_for_sitemaps() {
    for (xml, is_expected) in [
        ("<catalog><feed><link href='/a'/></feed></catalog>", false),
        ("<!DOCTYPE html><p><urlset>", true),
        ("<html><urlset>", true),
        ("", true),
    ] {
        assert!(matches!(read(xml, is_expected), (None, _, links) if links.is_empty()), "{xml}");
    }
}
