use std::collections::VecDeque;
use std::io::{Read, Write};

use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flate2::{Compression, GzBuilder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use http::{HeaderMap, HeaderValue};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::Coding::{Brotli, Deflate, Gzip, Identity, Zstd};
use super::{Coding, CodingError, Decoder, Extent, Footprint, Recoder, decode_all, narrow};
use crate::engine::markup::html::tests::documents::{chunk_sizes, chunks, seeded};
use crate::engine::markup::splice::{Edit, Splice};

pub(crate) const CODINGS: [(&str, Coding); 5] =
    [("identity", Identity), ("gzip", Gzip), ("deflate", Deflate), ("br", Brotli), ("zstd", Zstd)];

/// Compresses as an origin that flushes after each part does, and gives the bytes of each flush.
pub(crate) fn compress_parts(coding: Coding, level: u32, parts: &[&[u8]]) -> Vec<Vec<u8>> {
    fn run<W: Write>(
        mut writer: W,
        parts: &[&[u8]],
        out: fn(&mut W) -> &mut Vec<u8>,
        end: fn(W) -> Vec<u8>,
    ) -> Vec<Vec<u8>> {
        let (last, others) = parts.split_last().unwrap();
        let mut pieces = Vec::new();
        for part in others {
            writer.write_all(part).and_then(|()| writer.flush()).unwrap();
            pieces.push(std::mem::take(out(&mut writer)));
        }
        writer.write_all(last).unwrap();
        pieces.push(end(writer));
        pieces
    }
    let flate = Compression::new(level);
    match coding {
        Identity => parts.iter().map(|part| part.to_vec()).collect(),
        Gzip => run(
            GzEncoder::new(Vec::new(), flate),
            parts,
            |it| it.get_mut(),
            |it| it.finish().unwrap(),
        ),
        Deflate => run(
            ZlibEncoder::new(Vec::new(), flate),
            parts,
            |it| it.get_mut(),
            |it| it.finish().unwrap(),
        ),
        Brotli => run(
            brotli::CompressorWriter::new(Vec::new(), 4096, 2, 22),
            parts,
            |it| it.get_mut(),
            |it| it.into_inner(),
        ),
        Zstd => run(
            zstd::Encoder::new(Vec::new(), 3).unwrap(),
            parts,
            |it| it.get_mut(),
            |it| it.finish().unwrap(),
        ),
    }
}

pub(crate) fn compress(coding: Coding, bytes: &[u8]) -> Vec<u8> {
    compress_parts(coding, 6, &[bytes]).concat()
}

/// Decodes with the libraries' own readers, and says whether the stream was whole.
pub(crate) fn decompress(coding: Coding, mut bytes: &[u8]) -> (Vec<u8>, bool) {
    let mut out = Vec::new();
    let result = match coding {
        Identity => bytes.read_to_end(&mut out),
        Gzip => flate2::bufread::GzDecoder::new(&mut bytes).read_to_end(&mut out),
        Deflate => flate2::bufread::ZlibDecoder::new(&mut bytes).read_to_end(&mut out),
        Brotli => brotli::Decompressor::new(&mut bytes, 4096).read_to_end(&mut out),
        Zstd => zstd::Decoder::new(&mut bytes).unwrap().read_to_end(&mut out),
    };
    (out, result.is_ok() && bytes.is_empty())
}

/// Text with matches at every distance, and some bytes rare enough for long codes.
pub(crate) fn prose(len: usize, mut seed: u64) -> Vec<u8> {
    let mut next = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % below
    };
    let mut text = Vec::new();
    while text.len() < len {
        match next(400) {
            0 => text.push(128 + next(128) as u8),
            1..100 if !text.is_empty() => {
                let distance = 1 + next(text.len().min(33_000));
                let count = if next(30) == 0 { 300 } else { 3 + next(20) };
                (0..count).for_each(|_| text.push(text[text.len() - distance]));
            }
            _ => text.push(b"eeettaaoin srhldcu"[next(18)]),
        }
    }
    text.truncate(len);
    text
}

fn recode(
    coding: Coding,
    encoded: &[u8],
    edits: &[Edit],
    sizes: &[usize],
    flushes: bool,
) -> Result<Vec<u8>, CodingError> {
    // Either encoder must do, so the input picks one.
    let footprint = [Footprint::Usual, Footprint::Small][encoded.len() % 2];
    let (mut recoder, mut out) =
        (Recoder::new(coding, edits.to_vec(), None, footprint)?, VecDeque::new());
    for chunk in chunks(encoded, sizes) {
        let mut chunk = Bytes::copy_from_slice(chunk);
        while recoder.step(&mut chunk, |_| {}, &mut out)? > 0 {}
        assert!(chunk.is_empty());
        if flushes { recoder.flush(&mut out)? } else { recoder.drain(&mut out) }
    }
    recoder.finish(&mut out)?;
    Ok(Vec::from(out).concat())
}

fn insertion(at: usize) -> Vec<Edit> {
    vec![Edit {
        range: at..at,
        bytes: "<link rel=\"canonical\" href=\"https://www.example.test/\">".into(),
    }]
}

/// Edits in order within `len` bytes, from gaps, cuts and new bytes.
fn edits_within(len: usize, parts: Vec<(usize, usize, Vec<u8>)>) -> Vec<Edit> {
    let mut at = 0;
    let edit = |(gap, cut, bytes): (usize, usize, Vec<u8>)| {
        let start = len.min(at + gap);
        at = len.min(start + cut);
        Edit { range: start..at, bytes: bytes.into() }
    };
    parts.into_iter().map(edit).collect()
}

fn edit_parts() -> impl Strategy<Value = Vec<(usize, usize, Vec<u8>)>> {
    let (gap, cut) = (prop_oneof![0..3usize, 0..3000usize], prop_oneof![0..2usize, 0..400usize]);
    vec((gap, cut, vec(any::<u8>(), 0..80)), 0..5)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_recoded_body_decodes_to_the_edited_text(
        coding in select(&[Identity, Gzip, Gzip, Gzip, Deflate, Brotli, Zstd][..]),
        (level, seed, flushes) in (0..10u32, any::<u64>(), any::<bool>()),
        len in prop_oneof![3 => 1..2000usize, 1 => 30_000..90_000usize],
        parts in edit_parts(),
        origin_flushes in prop_oneof![Just(usize::MAX), 500..40_000usize],
        sizes in prop_oneof![chunk_sizes(), Just(vec![usize::MAX])],
    ) {
        let (text, edits) = (prose(len, seed), edits_within(len, parts));
        let written: Vec<_> = text.chunks(origin_flushes).collect();
        let encoded = compress_parts(coding, level, &written).concat();
        let recoded = recode(coding, &encoded, &edits, &sizes, flushes).unwrap();
        prop_assert!(decompress(coding, &recoded) == (Splice::apply(edits, &text), true));
    }

    #[test]
    fn a_damaged_stream_is_refused_or_unharmed(
        coding in select(&[Gzip, Deflate][..]),
        (seed, at, bit) in (any::<u64>(), any::<Index>(), 0..8),
        sizes in chunk_sizes(),
    ) {
        let text = prose(1500, seed);
        let mut encoded = compress(coding, &text);
        *at.get_mut(&mut encoded[2..]) ^= 1u8 << bit;
        if let Ok(recoded) = recode(coding, &encoded, &insertion(100), &sizes, false) {
            let edited = Splice::apply(insertion(100), &text);
            prop_assert!(decompress(coding, &recoded) == (edited, true));
        }
    }
}

#[test]
fn an_edited_gzip_page_is_about_as_small_as_the_origins() {
    let encoded = compress(Gzip, &prose(100_000, 7));
    let recoded = recode(Gzip, &encoded, &insertion(15_000), &[4000], true).unwrap();
    assert!(recoded.len() < encoded.len() * 103 / 100, "{} from {}", recoded.len(), encoded.len());
}

#[test]
fn a_match_pushed_out_of_the_window_is_spelled_out() {
    let far = [&b"0123456789ABCDEFGHIJ"[..], &prose(32_400, 3), b"0123456789ABCDEFGHIJ"].concat();
    let edits = vec![Edit { range: 100..100, bytes: vec![b'!'; 400].into() }];
    let recoded =
        recode(Gzip, &compress_parts(Gzip, 9, &[&far]).concat(), &edits, &[usize::MAX], false)
            .unwrap();
    assert!(decompress(Gzip, &recoded) == (Splice::apply(edits, &far), true));
}

#[test]
fn every_coding_decodes_in_any_steps_and_notices_a_missing_end() {
    let text = prose(5000, 1);
    for (name, coding) in CODINGS {
        let encoded = compress(coding, &text);
        let (mut decoder, mut out, mut buffer) =
            (coding.decoder(Extent::Start), Vec::<u8>::new(), [0; 7]);
        for mut chunk in encoded.chunks(1) {
            while let len @ 1.. = decoder.decode(&mut chunk, &mut buffer).unwrap() {
                out.extend(&buffer[..len]);
            }
        }
        assert!(out == text && decoder.finish().is_ok(), "{name}");
        assert_eq!(decode_all(coding, &encoded, 5000).as_ref(), Ok(&text), "{name}");
        assert_eq!(decode_all(coding, &encoded, 4999), Err(CodingError::TooLong(4999)), "{name}");
        if coding != Identity {
            let cut = &encoded[..encoded.len() - 1];
            assert_eq!(decode_all(coding, cut, 5000), Err(CodingError::Truncated), "{name}");
            assert_eq!(
                recode(coding, cut, &insertion(9), &[99], false),
                Err(CodingError::Truncated),
                "{name}"
            );
            assert_eq!(decode_all(coding, &[0xff; 40], 5000), Err(CodingError::Corrupt), "{name}");
        }
    }
}

#[test]
fn containers_are_read_as_servers_write_them() {
    let mut bare = DeflateEncoder::new(Vec::new(), Compression::default());
    bare.write_all(b"one two").unwrap();
    let builder = GzBuilder::new().extra(vec![0; 300]).filename("a.html").comment("c");
    let mut labelled = builder.write(Vec::new(), Compression::default());
    labelled.write_all(b"one two").unwrap();
    let mut with_header_checksum = compress(Gzip, b"one two");
    with_header_checksum[3] |= 2;
    with_header_checksum.splice(10..10, [1, 2]);
    for (coding, encoded) in [
        (Deflate, bare.finish().unwrap()),
        (Gzip, labelled.finish().unwrap()),
        (Gzip, with_header_checksum),
        (Gzip, [compress(Gzip, b"one "), compress(Gzip, b""), compress(Gzip, b"two")].concat()),
        (Gzip, [compress(Gzip, b"one two"), b"\n\0".to_vec()].concat()),
        (Zstd, [compress(Zstd, b"one "), compress(Zstd, b"two")].concat()),
    ] {
        assert_eq!(decode_all(coding, &encoded, 100).unwrap(), b"one two");
        for size in [1, usize::MAX] {
            let recoded = recode(coding, &encoded, &insertion(5), &[size], false).unwrap();
            assert_eq!(
                decompress(coding, &recoded),
                (Splice::apply(insertion(5), b"one two"), true)
            );
        }
    }
}

#[test]
fn windows_over_the_limit_are_refused() {
    let mut zstd = zstd::Encoder::new(Vec::new(), 3).unwrap();
    zstd.window_log(24).unwrap();
    zstd.write_all(b"page").and_then(|()| zstd.flush()).unwrap();
    assert_eq!(decode_all(Zstd, &zstd.finish().unwrap(), 100), Err(CodingError::WindowTooLarge));

    // A 16 MiB window, then an uncompressed block of nearly that size.
    let header = (0b1111_u32 | 0b10 << 5 | 0xff_fff0 << 7 | 1 << 31).to_le_bytes();
    let decode = |mut decoder: Box<dyn Decoder>| {
        decoder.decode(&mut &[&header[..], b"text"].concat()[..], &mut [0; 16])
    };
    assert_eq!(decode(Brotli.decoder(Extent::Start)), Err(CodingError::WindowTooLarge));
    assert!(decode(Brotli.decoder(Extent::Whole)).is_ok());
}

fn headers(name: http::HeaderName, values: &[&'static str]) -> HeaderMap {
    values.iter().map(|value| (name.clone(), HeaderValue::from_static(value))).collect()
}

#[test]
fn content_encoding_names_one_coding_or_none() {
    for (values, coding) in [
        (&[][..], Some(Identity)),
        (&[""], Some(Identity)),
        (&["X-GZIP"], Some(Gzip)),
        (&["identity, br"], Some(Brotli)),
        (&["zstd", "identity"], Some(Zstd)),
        (&["gzip", "gzip"], None),
        (&["compress"], None),
    ] {
        assert_eq!(Coding::of(&headers(CONTENT_ENCODING, values)), coding, "{values:?}");
    }
}

#[test]
fn accept_encoding_keeps_only_what_can_be_read() {
    for (values, narrowed) in [
        (&[][..], None),
        (&["gzip, deflate, BR;q=0.5, zstd"], None),
        (&["gzip, dcb", "br ; q=0.5,, dcz"], Some("gzip, br; q=0.5")),
        (&["compress"], Some("identity")),
        (
            &["br;q=0, *;q=0.1"],
            Some("br;q=0, identity;q=0.1, gzip;q=0.1, deflate;q=0.1, zstd;q=0.1"),
        ),
    ] {
        assert_eq!(
            narrow(&headers(ACCEPT_ENCODING, values)),
            narrowed.map(HeaderValue::from_static)
        );
    }
}
