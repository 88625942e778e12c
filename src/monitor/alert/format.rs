//! Puts a message into the form that a receiver takes: a chat's JSON, a mail, or plain text.
//!
//! A message quotes pages, which anyone may have influenced. So in no form can its text become a
//! mention, markup or a header.

use lettre::address::Envelope;
use lettre::message::header::{ContentType, MIME_VERSION_1_0};
use serde_json::json;

use super::message::{JOINER, Message};
use crate::config::{Addresses, Format};
use crate::monitor::report::text::brief;

/// Discord counts characters. The other limits are in bytes, and leave room for JSON's escapes.
const DISCORD_CHARACTERS: usize = 2000;
const CHAT_BYTES: usize = 12_000;
const SUBJECT_CHARACTERS: usize = 200;

impl Message {
    /// What a webhook is posted, or a command reads. `link` leads to the dashboard.
    pub(super) fn body(&self, format: &Format, link: Option<&str>) -> Result<Vec<u8>, String> {
        let fit = |text: String, limit: usize| {
            let ending = link.map_or(String::new(), |link| format!("\n{link}"));
            cut(text, limit.saturating_sub(ending.len())) + &ending
        };
        let for_chat =
            |limit| fit(inert(&self.unlinked()).replace('<', &format!("<{JOINER}")), limit);
        let for_slack = || fit(with_entities(&inert(&self.unlinked())), CHAT_BYTES);
        let json = match format {
            Format::Text => return Ok((fit(self.text(), usize::MAX) + "\n").into()),
            Format::Mail(addresses) => return Ok(self.mail(addresses, link)?.formatted()),
            Format::Json => {
                let mut fields = self.fields.clone();
                fields["text"] = for_slack().into();
                if let Some(link) = link {
                    fields["url"] = link.into();
                }
                fields
            }
            Format::Slack => json!({ "text": for_slack() }),
            Format::GoogleChat => json!({ "text": for_chat(CHAT_BYTES) }),
            Format::Discord => {
                json!({ "content": for_chat(DISCORD_CHARACTERS), "allowed_mentions": { "parse": [] } })
            }
            Format::Teams => {
                let block =
                    json!({ "type": "TextBlock", "text": for_chat(CHAT_BYTES), "wrap": true });
                let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": [block] });
                let kind = "application/vnd.microsoft.card.adaptive";
                json!({ "type": "message", "attachments": [{ "contentType": kind, "content": card }] })
            }
        };
        Ok(json.to_string().into())
    }

    pub(super) fn mail(
        &self,
        addresses: &Addresses,
        link: Option<&str>,
    ) -> Result<lettre::Message, String> {
        let Addresses { from, to } = addresses;
        let (text, id) = (self.unlinked(), format!("<{}@{}>", self.id(), from.email.domain()));
        let subject =
            brief(text.split(", such as ").next().unwrap_or_default(), SUBJECT_CHARACTERS);
        let builder = lettre::Message::builder().from(from.clone()).subject(subject);
        let mut builder = to.iter().cloned().fold(builder, |builder, to| builder.to(to));
        if to.is_empty() {
            // The command's arguments name the recipients, but lettre insists on having one.
            let unused = Envelope::new(None, vec![from.email.clone()]);
            builder = builder.envelope(unused.map_err(|cause| cause.to_string())?);
        }
        let body = link.map_or(format!("{text}\n"), |link| format!("{text}\n\n{link}\n"));
        let mail = builder
            .message_id(Some(id))
            .header(MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .body(body);
        mail.map_err(|cause| cause.to_string())
    }
}

/// Breaks up mentions and Markdown links with a character that no chat shows.
fn inert(text: &str) -> String {
    text.replace('@', &format!("@{JOINER}")).replace("](", &format!("]{JOINER}(")).replace('`', "'")
}

/// Slack and Mattermost decode these entities, and read the bare characters as markup.
fn with_entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Shortens `text` to at most `bytes`, and so to at most as many characters.
fn cut(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const LINK: Option<&str> = Some("https://canonry.a.test/findings?incident=7");

    fn message(quoted: &str) -> Message {
        Message::new(
            "https://a.test",
            format!("New, A-RULE at https://a.test/a.b: {quoted}"),
            json!({}),
        )
    }

    fn shown(message: &Message, format: &Format, pointer: &str) -> String {
        let body: Value = serde_json::from_slice(&message.body(format, LINK).unwrap()).unwrap();
        body.pointer(pointer).unwrap().as_str().unwrap().replace(JOINER, "|")
    }

    #[test]
    fn markup_mentions_and_foreign_urls_stay_text_in_every_chat() {
        let message = message("<!channel> &amp; @all [a](https://b.test/x.png) `c` www.d.test");
        let rest = "@|all [a]|(https:/|/b|.test/x.png) 'c' www|.d|.test";
        for (format, pointer, start) in [
            (Format::Json, "/text", "&lt;!channel&gt; &amp;amp;"),
            (Format::Slack, "/text", "&lt;!channel&gt; &amp;amp;"),
            (Format::GoogleChat, "/text", "<|!channel> &amp;"),
            (Format::Discord, "/content", "<|!channel> &amp;"),
            (Format::Teams, "/attachments/0/content/body/0/text", "<|!channel> &amp;"),
        ] {
            let expected =
                format!("New, A-RULE at https://a.test/a.b: {start} {rest}\n{}", LINK.unwrap());
            assert_eq!(shown(&message, &format, pointer), expected);
        }
    }

    #[test]
    fn a_long_message_fits_and_keeps_its_rule_and_link() {
        let message = message(&"\"é<".repeat(20_000));
        let discord = shown(&message, &Format::Discord, "/content");
        assert!(discord.chars().count() <= 2000);
        assert!(discord.contains("A-RULE") && discord.ends_with(LINK.unwrap()));
        for format in [Format::Teams, Format::GoogleChat, Format::Slack] {
            assert!(message.body(&format, LINK).unwrap().len() < 28_000);
        }
    }

    #[test]
    fn a_mail_has_its_headers_and_short_ascii_lines() {
        let addresses = Addresses { from: "canonry@a.test".parse().unwrap(), to: Vec::new() };
        let message = message(&format!("\r\nBcc: x@b.test {}", "é".repeat(2000)));
        let mail =
            String::from_utf8(message.body(&Format::Mail(addresses), None).unwrap()).unwrap();
        let (head, _) = mail.split_once("\r\n\r\n").unwrap();
        for field in [
            "From: canonry@a.test",
            "Subject: New,",
            "Date: ",
            "Message-ID: <",
            "charset=utf-8",
            "Transfer-Encoding: ",
        ] {
            assert!(head.contains(field), "{field} in {head}");
        }
        assert!(!head.contains("\nBcc") && !head.contains("To:"));
        assert!(mail.is_ascii() && mail.lines().all(|line| line.len() <= 998));
    }
}
