use super::*;

fn file(separator: char, first: &str, second: &str) -> String {
    format!("time{separator}count\n09:00{separator}{first}\n09:01{separator}{second}\n")
}

#[test]
fn the_whole_column_decides_the_decimal_mark() {
    for (separator, first, second, expected) in [
        (';', "1,234", "2,5", (1.234, 2.5)),
        (';', "1,234", "2.5", (1234.0, 2.5)),
        (';', "1.234", "1.234.567", (1234.0, 1_234_567.0)),
        (';', "1.234,5", "7", (1234.5, 7.0)),
        (';', "1 234", "1'234", (1234.0, 1234.0)),
        ('\t', "0,125", "1\u{202f}234,500", (0.125, 1234.5)),
        (',', "\"1,234\"", "987", (1234.0, 987.0)),
        (',', "7.000E+03", "5", (7000.0, 5.0)),
        (',', "94.0", "1.5e3", (94.0, 1500.0)),
    ] {
        let expected = minute_bins(&[(0, expected.0), (1, expected.1)]);
        let text = file(separator, first, second);
        assert_eq!(rows(&text), expected, "{first} {second}");
    }
}

#[test]
fn a_mark_that_no_row_settles_needs_the_decimal_key() {
    let text = file(';', "987", "1.234");
    assert_refused(&text, &["\"1.234\" (line 3)", "decimal = "]);
    for (mark, count) in [("point", 1.234), ("comma", 1234.0)] {
        let trace = trace_with(&text, &format!("decimal = '{mark}'"));
        assert_eq!(trace.rows, minute_bins(&[(0, 987.0), (1, count)]));
    }
}

#[test]
fn marks_that_disagree_are_refused() {
    assert_refused(&file(';', "1.5", "2,5"), &["line 2", "line 3"]);
    let text = file(';', "1", "2,5");
    assert_refused_with(&text, "decimal = 'point'", &["line 3", "`decimal`"]);
}

#[test]
fn an_unquoted_thousands_comma_is_refused() {
    assert_refused(&file(',', "987", "1,234"), &["line 3", "3 cells"]);
    assert_refused(&file(',', "1,987", "1,234"), &["line 2", "3 cells"]);
}

#[test]
fn a_lone_column_may_have_decimal_commas() {
    assert_eq!(rows("seconds\n0,5\n1,25\n"), arrivals(&[0, 750]));
}

#[test]
fn what_is_not_a_count_is_refused() {
    for count in ["-3", "inf", "1e300", "12 req/s", "#DIV/0!", "(4)", "1,2,3"] {
        assert_refused(&file(';', "5", count), &[count, "line 3", "not a count"]);
    }
}

#[test]
fn a_missing_count_is_an_empty_bin_and_is_reported() {
    for count in ["", "NaN", "null"] {
        let text = file(',', count, "5");
        assert_eq!(rows(&text), minute_bins(&[(0, 0.0), (1, 5.0)]));
        assert_reading(
            &text,
            "took 1 row with no count as no arrivals (first on line 2)",
        );
    }
    assert_refused(&file(',', "", "NaN"), &["no counts"]);
}
