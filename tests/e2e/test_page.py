"""The page and the flame graph in Chromium, used as a person would."""
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from browser import open_browser
from recordings import HOSTILE, exits, many_stacks, recording, report, sample, save

both = pytest.mark.parametrize("format", ["svg", "html"])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def load(document, format, *flags):
        report(save(tmp_path, document), *flags, "-o", tmp_path / f"out.{format}")
        browser.get((tmp_path / f"out.{format}").as_uri())
    yield load
    assert browser.get_log("browser") == []


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def frames(browser):
    """The rectangles on show, by their tooltips."""
    return dict(browser.execute_script(
        "return [...document.querySelectorAll('#frames svg')].map("
        "box => [box.querySelector('title').textContent, box.querySelector('rect')])"))


def frame(browser, start):
    return next(box for title, box in frames(browser).items() if title.startswith(start))


def width(browser, start):
    return frame(browser, start).rect["width"] / frame(browser, "all:").rect["width"]


def text(browser, selector):
    return find(browser, selector)[0].get_property("textContent")


@both
def test_a_click_zooms_and_the_button_resets(browser, show, format):
    show(exits(), format)
    assert width(browser, "walk") == pytest.approx(0.25, abs=0.01)
    ActionChains(browser).move_to_element(frame(browser, "checkout")).perform()
    assert text(browser, "#status") == "checkout (cart.rb): 600 exits, 60.00%"
    frame(browser, "walk").click()
    assert width(browser, "send") == pytest.approx(1)
    assert not any(title.startswith("checkout") for title in frames(browser))
    find(browser, "#reset")[0].click()
    assert width(browser, "checkout") == pytest.approx(0.6, abs=0.01)


@both
def test_search_marks_frames_and_counts_recursion_once(browser, show, format):
    show(exits(), format)
    ActionChains(browser).click(find(browser, "#search")[0]).send_keys("WALK").perform()
    assert text(browser, "#found") == "Matched: 25.00%"
    assert len(find(browser, "#frames .match")) == 3
    ActionChains(browser).send_keys(Keys.BACKSPACE * 4).perform()
    assert not find(browser, "#frames .match")


@both
def test_hostile_names_are_shown_and_do_nothing(browser, show, format):
    show(recording("stacks", [sample(1, name) for name in HOSTILE], warnings=HOSTILE), format)
    for name in HOSTILE[:3]:
        frame(browser, name).click()  # an alert would make this fail
        assert frame(browser, name) and not find(browser, "img")
        find(browser, "#reset")[0].click()
    assert len(frames(browser)) == len(HOSTILE) + 1


@both
def test_a_diff_is_red_where_it_grew_and_blue_where_it_shrank(browser, show, tmp_path, format):
    base = save(tmp_path, recording("stacks", [sample(5, "gone"), sample(5, "same")]), "base")
    show(recording("stacks", [sample(50, "new"), sample(50, "same")]), format, "--diff", base)
    redness = {}
    for name in ["gone", "same", "new"]:
        red, _, blue = frame(browser, name).value_of_css_property("fill")[4:-1].split(",")
        redness[name] = int(red) - int(blue)
    assert redness["gone"] < -50 and abs(redness["same"]) < 10 and redness["new"] > 50
    assert "gone (cart.rb): 0 samples, 0.00%; was 5 samples, 50.00%" in frames(browser)


def test_tables_sort_filter_and_copy(browser, show):
    def column(number):
        cells = table.find_elements(By.CSS_SELECTOR, f"tr:not([hidden]) td:nth-child({number})")
        return [cell.text for cell in cells]

    show(exits(), "html")
    table = find(browser, "section:has(table)")[0]
    count, _, name = table.find_elements(By.CSS_SELECTOR, "th button")
    name.click()
    assert column(4) == ["getivar", "opt_plus", "send"]
    count.click()
    count.click()
    assert column(1) == ["50", "250", "700"]
    table.find_element(By.TAG_NAME, "input").send_keys("plus")
    assert column(1) == ["700"]
    table.find_element(By.CLASS_NAME, "copy").click()
    browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardReadWrite"]})
    assert browser.execute_script("return navigator.clipboard.readText()") == (
        "| exits | share | opcode |\n| --: | --: | --- |\n| 700 | 70.0% | opt\\_plus |\n")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_large_graph_draws_few_frames_but_zooms_to_all(browser, show):
    document = many_stacks(10000, depth=8)
    path = [frame["name"] for frame in reversed(document["stacks"][-1]["stack"])]
    show(document, "html")
    assert len(find(browser, "#frames svg")) <= 5000
    assert not any(title.startswith("leaf9999") for title in frames(browser))
    for name in path:
        browser.execute_script("arguments[0].dispatchEvent(new Event('click', {bubbles: true}))",
                               frame(browser, name + " "))
    assert width(browser, "leaf9999") == pytest.approx(1)


def test_a_frame_or_a_row_opens_its_functions_source(browser, show, tmp_path):
    (tmp_path / "cart.rb").write_text("".join(f"<b>line {n}</b>\n" for n in range(1, 100)))
    document = exits()
    show(document, "html", "--source-dir", tmp_path)

    def shown():
        return [listing.text for listing in find(browser, ".listing") if listing.is_displayed()]
    for row in document["exits"]:
        own = next(each for each in row["stack"] if each["file"] and not each.get("builtin"))
        frame(browser, own["name"]).click()
        listing, = shown()
        assert listing.startswith(f"{own['name']} (") and row["op"] in listing
        assert (f"<b>line {own['line']}</b>" in listing) == (own["file"] == "cart.rb")
        ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    for row in find(browser, "tr.opens"):
        row.click()
        assert shown()[0].startswith(row.find_elements(By.CSS_SELECTOR, ".name")[-1].text)
