//! The report in Chromium, with no network.

use super::Lab;

const CHROMIUM: &str = "unshare -rn chromium --headless --no-sandbox --user-data-dir=profile";

impl Lab {
    /// The value of the JavaScript expression `probe`, after the report's own script has run.
    pub fn in_browser(&self, probe: &str) -> String {
        self.in_window([1366, 768], probe)
    }

    /// The same on a screen of this width and height. The report stands in a frame, because a
    /// window cannot be as narrow as a phone.
    pub fn in_window(&self, [width, height]: [u32; 2], probe: &str) -> String {
        let page = self.read("halobench-out/report.html");
        assert!(
            !page.replace("http://www.w3.org/2000/svg", "").contains("http"),
            "the report needs nothing from outside"
        );
        let script = format!("<script>parent.result = 'RESULT ' + ({probe})</script></body>");
        self.write("probed.html", page.replace("</body>", &script));
        self.write(
            "frame.html",
            format!("<iframe src=probed.html width={width} height={height} onload='document.body.textContent = result'></iframe>"),
        );
        let command = format!("{CHROMIUM} --allow-file-access-from-files --dump-dom frame.html");
        let dom = self.shell(&command).exits(0).out;
        dom.split("RESULT ").nth(1).unwrap().split('<').next().unwrap().trim().to_owned()
    }

    /// The text of each printed page of the report, with single spaces between its words.
    pub fn printed_pages(&self) -> Vec<String> {
        let print = "--no-pdf-header-footer --print-to-pdf=report.pdf halobench-out/report.html";
        let text = self.shell(&format!("{CHROMIUM} {print} >&2 && pdftotext -raw report.pdf -"));
        let words = |page: &str| page.split_whitespace().collect::<Vec<_>>().join(" ");
        text.exits(0).out.split_terminator('\u{c}').map(words).collect()
    }
}
