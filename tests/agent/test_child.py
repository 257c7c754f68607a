from agent.child import run_script


async def test_a_child_gets_none_of_the_bots_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    monkeypatch.setenv("A_TEAMS_OWN_KEY", "another-secret")
    (tmp_path / "show.py").write_text("import os, sys, pypdf; print(dict(os.environ), sys.stdin.read())")
    shown = await run_script(tmp_path / "show.py", [], b"its input", 60)
    assert b"PATH" in shown and b"its input" in shown and b"secret" not in shown
