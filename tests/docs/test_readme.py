from tests.docs.manual import examples, shell


def test_the_two_commands_run_the_demo_and_the_tests(clone):
    (commands,) = examples("README.md", "sh")
    demo, test = commands.splitlines()
    assert shell(demo, clone, ARGS="--once").count(",demo,") == 6
    # Another test's own, or this one would never end.
    assert " passed" in shell(
        test, clone, ARGS="-n0 tests/docs/test_prompts.py", MAKEFLAGS="-o tests/phone/node_modules"
    )


def test_the_example_prints_an_estimate_a_sentence(beside_a_recording, capsys):
    (code,) = examples("README.md", "python")
    exec(code, {})
    assert len(capsys.readouterr().out.splitlines()) == 6
