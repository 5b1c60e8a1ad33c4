"""The HTML report, used in headless Chromium as a person would use it."""

import os
import re
import shutil

import pytest
import recordings
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, BUILT, MIB, ROOT, wait_until
from recordings import AWKWARD_FILE, AWKWARD_FUNCTIONS, AWKWARD_PROGRAM, AWKWARD_THREAD
from recordings import Recording, record, writes
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from views import through

awkward, mixed, studio = recordings.awkward, recordings.mixed, recordings.studio

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--window-size=1500,1100"]
BOX_HEIGHT = 19


def size(count):
    """As reports write it."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 999.5:
            return f"{count:.{int(unit != 'B' and count < 99.95)}f} {unit}"
        count /= 1024


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, recording):
        self.browser.get(recording.file("html").as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def column(self, name):
        return self.texts(f"#table-body [data-column={name}]")

    def sites(self):
        return [text.split(" ← ")[0] for text in self.column("site")]

    def tiles(self):
        return dict(zip(self.texts("#tiles dt"), self.texts("#tiles b")))

    def choose(self, value):
        self.find(f"input[value={value}] + span").click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        wanted = self.find(selector)
        for _ in range(30):
            if self.browser.switch_to.active_element == wanted:
                return
            self.press(Keys.TAB)
        pytest.fail(f"Tab does not reach {selector}")

    def pixels(self, canvas, colour):
        """How many have about the colour of that variable of the style."""
        return self.browser.execute_script("""
            const canvas = document.getElementById(arguments[0]);
            const hex = getComputedStyle(canvas).getPropertyValue(`--${arguments[1]}`).trim();
            const wanted = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let at = 0; at < data.length; at += 4)
                count += wanted.every((each, i) => Math.abs(data[at + i] - each) < 4);
            return count;""", canvas, colour)

    def complaints(self):
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver


@pytest.fixture
def page(browser):
    opened = Page(browser)
    yield opened
    assert opened.complaints() == []


def test_the_switches_show_the_reports_figures(page, mixed):
    page.open(mixed)
    assert page.text("#accuracy") == "exact" and "exited with status 0" in page.text("#facts")
    for kind in ("pages", "heap"):
        view = mixed.process[kind]
        page.choose(kind)
        for measure in ("peak", "total", "live"):
            page.choose(measure)
            key = f"{measure}_bytes"
            assert page.tiles()[measure.title()] == size(view[key])
            assert page.text("#flame-status").startswith(f"all {size(view[key])} {measure}, 100%")
            assert page.column(measure)[0] == size(max(stack[key] for stack in view["stacks"]))
        assert page.text("#table-status") == f"{len(view['stacks'])} stacks"
    assert page.sites()[:2] == ["inlined", "[cut] descend"]
    assert page.pixels("flame-canvas", "program") > 10000 and page.pixels("timeline", "accent") > 100
    assert not page.find("#warning").is_displayed()


def test_a_heap_without_probes_is_told_of_first(page, studio):
    page.open(record(studio, BUILT / "unprobed/hidden", "leak"))
    assert page.find("#warning").is_displayed() and "jemalloc in hidden" in page.text("#warning")
    assert page.find("input[value=pages]").is_selected() and page.text("#table-status") != "0 stacks"
    assert page.text("#accuracy") == "lossy"


def test_a_runtimes_frames_and_threads_are_told_of(page, studio, mixed):
    studio.run(ALLOCBPF, "report", *writes("java")[2:], ROOT / "tests/saved/0.1.0-java.allocbpf")
    page.open(Recording(studio, "java"))
    assert page.find("#language-key").text == "Java" and page.pixels("flame-canvas", "managed") > 1000
    assert page.tiles()["JVM's own threads"] == "104 B"
    page.open(mixed)
    assert not page.find("#language-key").is_displayed() and "JVM's own threads" not in page.tiles()


def test_sorting_and_selecting(page, mixed):
    page.open(mixed)
    for column, first in (("peak", "spike"), ("temporary", "churn"), ("site", "churn"), ("site", "spike")):
        page.find(f"#table-head [data-column={column}] button").click()
        assert page.sites()[0] == page.text("#details li span") == first
    assert page.find("#table-head [data-column=site]").get_attribute("aria-sort") == "descending"
    page.find("#row-1").click()
    [kept] = through(mixed.process["heap"], "keep")
    assert page.texts("#details li > :first-child") == [frame["function"] for frame in kept["frames"]]
    assert page.texts("#details li > :last-child")[1] == f"shapes.c:{kept['frames'][1]['line']}"


def test_search(page, mixed):
    page.open(mixed)
    page.choose("total")
    assert page.pixels("flame-canvas", "match") == 0
    page.press("/", "^CHURN|spike")
    assert page.sites() == ["churn", "spike"]
    assert page.text("#matches").startswith(size(20000000 + 8 * MIB))
    assert page.pixels("flame-canvas", "match") > 10000
    page.press("(")
    assert (page.sites(), page.text("#details")) == ([], "No stack matches.")


def test_a_search_tells_of_the_folded_stacks_that_it_cannot_see(page, studio):
    target = studio.target("floods", "stacks", 50000, env=BURSTS)
    profiler = studio.attach(target.pid, "--max-memory", "32M", "-T", "1", "--group", "left",
                             "-w", "folded.json", "-w", "folded.html")
    play_in_bursts(target, profiler)
    profiler.final()
    recording = recordings.Recording(studio, "folded")
    folded = size(recording.process["heap"]["folded"]["live_bytes"])
    page.open(recording)
    assert f"leave out the folded ones, with {folded} live" in page.text("#trust")
    page.press("/", "left")
    assert page.text("#matches").endswith(f"leaves out {folded} in folded stacks")


def test_zoom_by_pointer(page, mixed):
    page.open(mixed)
    page.find("#invert").click()
    canvas = page.find("#flame-canvas")
    ActionChains(page.browser).move_to_element_with_offset(
        canvas, canvas.size["width"] * 0.45, BOX_HEIGHT * 1.5 - canvas.size["height"] / 2).click().perform()
    assert page.text("#flame-status").startswith(f"descend {size(50000)} live, 14.3%")
    assert (page.sites(), page.text("#table-status")) == (["[cut] descend"], "1 of 4 stacks")
    page.choose("total")
    assert page.sites() == ["[cut] descend"]
    page.find("#unzoom").click()
    assert len(page.sites()) == 4


def test_the_keyboard_reaches_everything(page, mixed):
    page.open(mixed)
    page.tab_to("input[value=live]")
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.sites()[0] == "churn"
    page.tab_to("#timeline")
    page.press(Keys.END)
    assert f"heap {size(350000)}" in page.text("#timeline-status")
    page.tab_to("#flame")
    [churn] = through(mixed.process["heap"], "churn")
    page.press(*[Keys.DOWN] * len(churn["frames"]), Keys.RIGHT, Keys.ENTER)
    assert page.text("#flame-status").startswith("spike 8.0 MiB total") and page.sites() == ["spike"]
    page.press(Keys.ESCAPE)
    page.tab_to("#table")
    page.press(Keys.END)
    assert page.texts("#details li")[-1].startswith("[cut]")
    page.tab_to("#table-head [data-column=count] button")
    page.press(Keys.ENTER)
    assert page.column("count")[0] == "300"


def test_light_and_dark(page, mixed):
    def is_dark():
        return int(re.search(r"\d+", page.find("body").value_of_css_property("background-color"))[0]) < 128

    for scheme in ("dark", "light"):
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        page.open(mixed)
        assert is_dark() == (scheme == "dark")
        page.find("#theme").click()
        assert is_dark() != (scheme == "dark")
        assert page.pixels("flame-canvas", "program") > 10000


def test_the_policy_lets_nothing_else_in(page, mixed):
    page.open(mixed)
    assert page.browser.execute_async_script("""
        document.addEventListener("securitypolicyviolation", event => arguments[0](event.effectiveDirective));
        new Image().src = "beside.png";""") == "img-src"
    assert page.browser.execute_script(
        "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }") == "TypeError"
    assert page.complaints()


@pytest.mark.parametrize("saved", [False, True])
def test_awkward_names_stay_text(page, awkward, saved):
    page.open(awkward.again("--full") if saved else awkward)
    assert set(AWKWARD_FUNCTIONS.values()) <= set(page.sites())
    assert page.text("h1") == AWKWARD_PROGRAM[1]
    assert AWKWARD_THREAD[1] in page.text("#details p") and "{lambda()#1}" in page.text("#details li")
    assert AWKWARD_FILE[1] in page.find("#details li").get_attribute("title")
    page.press("/", "</script>")
    assert page.sites() == ["</script><img/src=x>"]
    assert (len(page.texts("script")), page.texts("img, i")) == (2, [])


def test_choosing_a_process(page, studio):
    recording = record(studio, "./shapes", "forked", flags=("--view", "pages"))
    page.open(recording)
    assert not page.find("input[value=heap]").is_enabled()
    page.tab_to("#process")
    for process in sorted(recording.report["processes"], key=lambda each: -each["pages"]["peak_bytes"]):
        assert f"pid {process['pid']} " in page.text("#facts")
        assert page.tiles()["Live"] == size(process["pages"]["live_bytes"])
        page.press(Keys.DOWN)
    assert len(page.texts("option")) == 2


def test_verdicts_units_and_time(page, studio):
    recording = record(studio, "./shapes", "leak", 260, flags=("--per", "keep", "--time"))
    [leak] = through(recording.process["heap"], "keep")
    units = recording.process["units"]
    page.open(recording)
    verdict = {"growing": f"growing +{size(leak['growth_bytes_per_second'])}/s", "flat": "flat"}
    assert page.column("growth")[0] == verdict.get(leak["verdict"], "too early to say")
    assert page.texts("#row-0 svg")
    assert page.tiles()["Per keep"] == page.column("unit-bytes")[0] == size(leak["total_bytes"] / units)
    assert page.column("unit-calls")[0] == "10" and page.column("time")
    assert page.tiles()["In the allocator"].endswith("%")
    assert page.pixels("timeline", "warning") > 100


def test_estimates_and_filters_are_said(page, studio):
    sampled = record(studio, "./shapes", "mixed", 3000, flags=("--sample=64K",))
    page.open(sampled)
    assert page.text("#accuracy") == "sampled" and "±" in page.tiles()["Live"]
    assert page.text("#trust").startswith("sampled (every 64.0 KiB)")
    page.open(sampled.again("--filter", "nothing is called this"))
    assert page.text("#details") == "There are no stacks." and "filtered out" in page.text("#trust")


def test_many_stacks_make_few_elements(page, studio):
    recording = record(studio, "./shapes", "many", 2000, flags=("--view", "heap"))
    stacks = recording.process["heap"]["stacks"]
    page.open(recording)
    assert page.text("#table-status") == "2,000 stacks" and len(page.sites()) < 40
    page.browser.execute_script("const table = document.getElementById('table'); table.scrollTop = 1e9")
    wait_until(lambda: page.texts("#row-1999"), "last row")
    assert len(page.sites()) < 40
    assert page.column("live")[-1] == size(min(stack["live_bytes"] for stack in stacks))
