use super::*;

fn file(heading: &str, times: &[&str]) -> String {
    format!("{heading};path\n{};/\n", times.join(";/\n"))
}

#[test]
fn every_way_of_writing_ninety_seconds_reads_alike() {
    for times in [
        ["2024-02-29T23:59:00", "2024-03-01T00:00:30"],
        ["2024-03-01T09:00:00Z", "2024-03-01T14:31:30+05:30"],
        ["2024-03-31 00:59:00+00", "2024-03-31 02:00:30+01"],
        ["2024-11-03 01:59:00 -0700", "2024-11-03 01:00:30 -0800"],
        ["2024-03-01 09:00:00,250 CET", "2024-03-01 09:01:30,250 CET"],
        ["2024/03/01 9:00", "2024/03/01 9:01:30 "],
        ["12/03/2024 23:59", "13/03/2024 00:00:30"],
        ["3/12/24 11:59 PM", "3/13/24 12:00:30 AM"],
        ["3/13/2024 11:59 am", "3/13/2024 12:00:30 pm"],
        ["01.03.2024 23:59", "02.03.2024 00:00:30"],
        ["31/12/99 23:59", "01/01/00 00:00:30"],
        ["Mar 1, 2024 @ 09:00:00.000", "1-March-2024 09:01:30"],
        [
            "Fri, 01 Mar 2024 09:00:00 GMT",
            "01/Mar/2024:10:01:30 +0100",
        ],
        ["Tues, Sept 3, 2024 at 9:00 a.m.", "2024-Sep-03 09:01:30"],
        ["3 June 24 10:00 GMT+1", "2024-06-03 14:31:30 +5:30"],
        ["2024-03-01 10:00 +0100 CET", "2024-03-01 09:01:30 UTC"],
        ["3/13/24 1:00 PM−01:00", "3/13/24 2:01:30 PM UTC"],
        ["09:00:00.1234567891", "9:01:30.123456789"],
        ["23:59:00", "00:00:30"],
        ["00:00:30", "23:59:00"],
        ["1709283600", "1709283690.0"],
        ["1709283600000", "1709283690000"],
        ["1709283600000000", "1709283690000000"],
        ["1709283600000000001", "1709283690000000001"],
        ["0", "90"],
    ] {
        let text = file("time", &times);
        assert_eq!(rows(&text), arrivals(&[0, 90_000]), "{times:?}");
    }
}

#[test]
fn fractions_are_exact_to_the_nanosecond() {
    let expected = Rows::Arrivals(vec![Duration::ZERO, Duration::from_nanos(100)]);
    for times in [
        ["1709283600.9799600", "1709283600.9799601"],
        ["09:00:03.9799600", "09:00:03.9799601"],
    ] {
        assert_eq!(rows(&file("time", &times)), expected);
    }
}

#[test]
fn a_date_that_no_row_settles_needs_the_dates_key() {
    let text = file("time", &["03/04/2024", "04/04/2024"]);
    assert_refused(&text, &["\"03/04/2024\" (line 2)", "dates = \"day-first\""]);
    for (order, days) in [("day-first", 1), ("month-first", 31)] {
        let trace = trace_with(&text, &format!("dates = '{order}'"));
        assert_eq!(trace.rows, arrivals(&[0, days * 86_400_000]));
    }
}

#[test]
fn a_row_far_down_the_file_settles_the_date_order() {
    let mut times = vec!["12/03/2024"; 1_000];
    times.push("13/03/2024");
    let reading = "(day first) and one arrival a row. Total 1,001 over 1d;";
    assert_reading(&file("time", &times), reading);
}

#[test]
fn a_date_against_the_dates_key_is_refused() {
    let text = file("time", &["13/03/2024"]);
    assert_refused_with(&text, "dates = 'month-first'", &["line 2", "`dates`"]);
}

#[test]
fn times_that_cannot_be_compared_are_refused() {
    for (times, cause) in [
        (["13/03/2024", "03/14/2024"], "different orders"),
        (["2024-03-01 09:00Z", "2024-03-01 09:01"], "offset"),
        (["2024-03-10 01:59 PST", "2024-03-10 03:00 PDT"], "offset"),
        (["2024-03-01 09:00", "09:01"], "different kinds"),
        (["1709283600", "1709283660000"], "one unit"),
        (["0", "1709283660"], "one unit"),
        (["24-03-14", "24-03-15"], "two-digit year"),
        (["1.70928E+12", "1.70929E+12"], "rounded"),
        (["2024-03-01", "9999-12-31"], "out of range"),
        (["2024-02-28", "2024-02-30"], "not a time"),
        (["09:00", "09:3"], "not a time"),
        (["09:00", "13:00 PM"], "not a time"),
        (["09:00", "09:00-17:00"], "not a time"),
        (["1 Mar 2024", "2 Market 2024"], "not a time"),
        (["20240301", "20240302"], "time_unit"),
    ] {
        assert_refused(&file("time", &times), &[cause]);
    }
}

#[test]
fn shuffled_times_of_day_around_midnight_are_refused() {
    let text = file("time", &["00:00", "00:01", "23:58", "23:59"]);
    assert_refused(&text, &["midnight", "line 4"]);
}

#[test]
fn a_heading_or_the_time_unit_key_gives_the_unit() {
    assert_eq!(rows(&file("offset_ms", &["0", "250"])), arrivals(&[0, 250]));
    assert_eq!(rows(&file("Minute", &["0", "2"])), arrivals(&[0, 120_000]));
    let epochs = file("minute", &["1709283600", "1709283660"]);
    assert_eq!(rows(&epochs), arrivals(&[0, 60_000]));
    let trace = trace_with(&file("time", &["0", "250"]), "time_unit = 'milliseconds'");
    assert_eq!(trace.rows, arrivals(&[0, 250]));
}

#[test]
fn serial_dates_are_days_rounded_as_they_were_written() {
    let times = ["45352.375", "45352.37569", "45352.3763888889"];
    assert_eq!(rows(&file("Date", &times)), arrivals(&[0, 60_000, 120_000]));
    assert_refused(&file("time", &times), &["time_unit = \"days\""]);
}
