//! Figures and tables for a paper.

use serde_json::json;

use crate::answers::two_builds;
use crate::support::Lab;
use crate::verdicts::import;

fn attribute(element: &str, name: &str) -> f64 {
    let value = element.split(&format!(" {name}=\"")).nth(1).unwrap();
    value.split('"').next().unwrap().parse().unwrap()
}

#[test]
fn a_column_wide_pdf_has_its_font_and_seven_points_of_text() {
    let lab = two_builds(false);
    let title =
        "A title that is far too long for the one line that a column of a paper has room for";
    lab.run(&format!("plot --y time_us --where halo=1 --name f --title '{title}' --format pdf,svg --width 8.5cm --style print --rename 'old=Open MPI 4' --y-label Seconds")).exits(0);
    assert!(!lab.path("halobench-out/plots/f.png").exists());
    let pdf = |tool: &str| lab.shell(&format!("cd halobench-out/plots; {tool}")).exits(0);
    pdf("pdfinfo f.pdf").prints("Page size:       240.9");
    pdf("pdffonts f.pdf | tail -n +3 | grep -c 'yes yes yes'").prints("1");
    pdf("pdfimages -list f.pdf | wc -l").prints("2");
    let text = pdf("pdftotext -raw f.pdf -").out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!([title, "Open MPI 4", "Seconds"].iter().all(|words| text.contains(words)), "{text}");
    // Three times enlarged, because this tool rounds the sizes.
    let xml = pdf("pdftohtml -xml -stdout -zoom 3 f.pdf").out;
    let sizes =
        xml.lines().filter(|line| line.contains("<fontspec")).map(|line| attribute(line, "size"));
    assert!(sizes.reduce(f64::min).unwrap() >= 21.0, "{xml}");

    let svg = lab.read("halobench-out/plots/f.svg");
    let is_grey = |colour: &str| colour[..2] == colour[2..4] && colour[2..4] == colour[4..6];
    assert!(svg.split("\"#").skip(1).all(is_grey) && svg.matches("<polyline").count() > 150);
    let data = lab.read("halobench-out/plots/f.csv");
    assert_eq!((data.lines().next(), data.lines().count()), (Some("panel,curve,x,y,low,high"), 25));
    assert!(data.contains("axis=z,Open MPI 4,32,10."), "{data}");
}

#[test]
fn names_become_bars_and_a_missing_character_is_warned_of() {
    let lab = Lab::new();
    let machines = ["a-machine-with-a-very-long-name-indeed", "lumi", "富岳"];
    import(
        &lab,
        machines.repeat(3).into_iter().map(|name| (json!({"machine": name, "size": 8}), 5.0)),
    );
    lab.run("plot --x machine --y time_us --name f").exits(0).says("the font lacks `富岳`");
    let svg = lab.read("halobench-out/plots/f.svg");
    assert!(machines.iter().all(|name| svg.contains(name)) && !svg.contains('…'), "{svg}");
    assert_eq!(svg.matches(r##"fill="#0072B2""##).count(), 3);
    assert_eq!(lab.run("plot --x machine --y time_us --rename 富岳=Fugaku").exits(0).err, "");
    lab.run("plot --x machine --rename lummi=LUMI").exits(0).says("nothing was renamed");
}

#[test]
fn a_suite_gives_a_figure_its_appearance() {
    let lab = Lab::with_both_mpis();
    let figure = "{name: f, y: time_us, format: [svg, pdf], width: 85mm, rename: {mpich: MPICH 4}, x_label: Edge, y_range: [0, 900], x_scale: linear}";
    lab.write(
        "suite.yaml",
        format!("{{repeats: 1, sweep: {{axis: z, size: [8, 16]}}, figures: [{figure}]}}"),
    );
    lab.run("run suite.yaml").exits(0);
    let svg = lab.read("halobench-out/plots/f.svg");
    assert!(
        ["MPICH 4", "Edge", "0", "800"].iter().all(|text| svg.lines().any(|line| line == *text)),
        "{svg}"
    );
    assert!(svg.contains("width=\"240.94pt\"") && lab.path("halobench-out/plots/f.pdf").exists());
}

#[test]
fn tables_in_latex_keep_names_as_text() {
    let lab = Lab::new();
    let names = [r"a_b&c%d\input{x}", "plain", "third"];
    import(&lab, names.repeat(4).into_iter().map(|name| (json!({"mpi": name, "size": 8}), 5.0)));
    for command in ["show", "compare --baseline plain", "best --over mpi"] {
        let out = lab.run(&format!("{command} --format latex")).exits(0).out;
        let table: Vec<&str> = out.lines().filter(|line| !line.starts_with('%')).collect();
        assert_eq!(
            [table[1], table[3], table[table.len() - 2]],
            [r"\toprule", r"\midrule", r"\bottomrule"]
        );
        assert!(table.concat().contains(r"a\_b\&c\%d\textbackslash{}input\{x\}"), "{out}");
    }
}
