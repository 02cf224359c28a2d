use super::*;

#[test]
fn unsorted_bins_are_sorted_and_gaps_are_kept() {
    let text = "time,count\n300,1200\n0,5\n120,9\n60,7\n";
    let expected = minute_bins(&[(0, 5.0), (1, 7.0), (2, 9.0), (5, 1200.0)]);
    assert_eq!(rows(text), expected);
    assert_reading(
        text,
        "Read 4 rows, with times from \"time\" (seconds) and counts from \"count\". Total 1,221 \
         over 6m in bins of 1m, with 1 gap (2m with no arrivals); peak 1,200 in one bin (20/s).",
    );
}

#[test]
fn rates_are_multiplied_by_the_width() {
    let keys = "unit = 'per-second'";
    let trace = trace_with("time,value\n0,1.125\n60,2\n", keys);
    assert_eq!(trace.rows, minute_bins(&[(0, 67.5), (1, 120.0)]));
    assert_refused_with("time\n0\n7\n", keys, &["`unit`", "`count`"]);
}

#[test]
fn the_bin_key_gives_a_width_that_the_rows_cannot_show() {
    assert_refused("time,count\n0,5\n", &["set `bin`"]);
    let single = trace_with("time,count\n0,5\n", "bin = '1m'");
    assert_eq!(single.rows, minute_bins(&[(0, 5.0)]));
    let sparse = trace_with("time,count\n0,5\n180,7\n", "bin = '1m'");
    assert_eq!(sparse.rows, minute_bins(&[(0, 5.0), (3, 7.0)]));
}

#[test]
fn two_bins_at_one_time_are_refused() {
    let text = "time,count\n60,5\n0,6\n60,7\n";
    assert_refused(text, &["(line 4) is the same time", "(line 2)"]);
}

#[test]
fn overlapping_bins_are_refused() {
    let text = "time,count\n0,1\n60,2\n120,3\n150,4\n";
    assert_refused(text, &["\"150\" (line 5)", "(line 4)", "bin = \"30s\""]);
}

#[test]
fn bins_from_a_wavering_clock_are_aligned_and_reported() {
    let text = "time,count\n0,1\n60,2\n120,3\n181,4\n240,5\n";
    let expected = minute_bins(&[(0, 1.0), (1, 2.0), (2, 3.0), (3, 4.0), (4, 5.0)]);
    assert_eq!(rows(text), expected);
    assert_reading(text, "moved 1 row");
}

#[test]
fn a_bin_off_the_step_that_overlaps_nothing_stays_where_it_is() {
    let Rows::Bins(bins) = rows("time,count\n0,1\n60,2\n120,3\n210,4\n") else {
        panic!("expected bins")
    };
    assert_eq!(
        (bins[3].start, bins[3].count),
        (Duration::from_secs(210), 4.0)
    );
}
