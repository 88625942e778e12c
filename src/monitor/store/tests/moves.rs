use super::*;

#[test]
fn a_refused_move_is_not_learned_again_until_the_refusal_is_taken_back() {
    let folder = TempDir::new().unwrap();
    let (path, old) = (folder.path().join("canonry.db"), url("/old/"));
    let recorder = Recorder::start(&path, Settings::default(), Box::new(|_, _, _| {}));
    let learn = |to: &str| {
        let to = Whereabouts { url: url(to), why: "content", likeness: Likeness::default() };
        let news = MoveNews::Moved { site: SITE.to_owned(), sound_at: Timestamp::now(), to };
        recorder.tell_of_move(&old, news);
    };
    let stored = || {
        recorder.flush().unwrap();
        let reader = Reader::open(&path).unwrap();
        let [only] = reader.moves(&Filter::default()).unwrap().try_into().unwrap();
        let is_recalled = reader.recall(&old).unwrap().is_some();
        assert_eq!(reader.move_of(&url("/old/feed/")).unwrap().is_some(), is_recalled);
        assert_eq!(recorder.remembers(&old), is_recalled);
        (only.to.replace(SITE, ""), only.state, is_recalled)
    };
    learn("/new/");
    assert_eq!(stored(), ("/new/".to_owned(), MoveState::Suggested, true));
    assert!(!recorder.remembers(&url("/unknown/")));

    recorder.refuse_move(&old, true);
    learn("/newer/");
    assert_eq!(stored(), ("/new/".to_owned(), MoveState::Refused, false));
    recorder.refuse_move(&old, false);
    assert_eq!(stored(), ("/new/".to_owned(), MoveState::Suggested, true));
    recorder.close();
}
