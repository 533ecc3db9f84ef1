from tests.docs.manual import examples


def test_the_example_puts_a_prompt_and_learns_from_its_answer():
    (code,) = examples("docs/prompts.md", "python")
    exec(code, names := {})
    assert (names["outcome"].ending, names["tracker"].round) == ("answered", 1)
