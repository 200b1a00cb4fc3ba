import runpy


def test_the_model_proxy_example(root, capsys):
    runpy.run_path(str(root / "examples/model_proxy.py"), run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["bare", "stream_ends_early", "silent_wrong"] in rows
    assert ["contract", "stream_ends_early", "localized"] in rows


def test_shape_misses_the_invented_price_and_the_relation_names_context(root, capsys):
    runpy.run_path(str(root / "examples/real_model.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "shape: 4.75 became 10.99: silent_wrong",
        "  blamed: None",
        "shape and relation: 4.75 became None: localized",
        "  blamed: context",
    ]


def test_the_mcp_example(cli, root):
    result = cli("diagnose", root / "examples/mcp_proxy.py")
    assert (result.exit_code, result.stderr) == (0, "")
