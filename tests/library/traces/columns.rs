use super::*;

#[test]
fn headings_match_in_any_case_and_order_among_other_columns() {
    let text = "id, VALUE ,host,TimeStamp\n1,5,a,2024-03-01 09:00\n2,7,b,2024-03-01 09:01\n";
    assert_eq!(rows(text), minute_bins(&[(0, 5.0), (1, 7.0)]));
}

#[test]
fn uneven_rows_are_arrivals_whatever_numbers_they_carry() {
    let text = "time,tokens\n09:00:00.0,48\n09:00:00.2,31\n09:00:00.9,11\n09:00:04.0,7\n";
    assert_eq!(rows(text), arrivals(&[0, 200, 900, 4_000]));
    assert_reading(
        text,
        "Read 4 rows, with times from \"time\" (within one day) and one arrival a row. \
         Total 4 over 4s; peak 3 in one second.",
    );
}

#[test]
fn even_rows_with_numbers_are_refused_until_count_settles_it() {
    let text = "time,Hits\n09:00,5\n09:01,7\n09:03,9\n";
    assert_refused(text, &["1m apart", "count = \"Hits\"", "count = \"none\""]);
    let as_arrivals = trace_with(text, "count = 'none'");
    assert_eq!(as_arrivals.rows, arrivals(&[0, 60_000, 180_000]));
    let as_bins = trace_with(text, "count = 'hits'");
    assert_eq!(as_bins.rows, minute_bins(&[(0, 5.0), (1, 7.0), (3, 9.0)]));
}

#[test]
fn bins_in_disguise_are_not_taken_for_arrivals() {
    for text in [
        "time,hits\n09:00,1.2 K\n09:01,1.3 K\n",
        "time,host,hits\n0,a,5\n0,b,6\n1,a,7\n1,b,8\n",
        "time,hits\n0,5\n15.01,6\n29.99,7\n45.02,8\n",
    ] {
        assert_refused(text, &["may be bins"]);
    }
}

#[test]
fn a_busy_log_stamped_to_the_second_is_arrivals() {
    let text = "time,status\n0,200\n0,200\n1,200\n2,200\n2,500\n2,200\n";
    assert_eq!(rows(text), arrivals(&[0, 0, 1_000, 2_000, 2_000, 2_000]));
}

#[test]
fn two_columns_of_times_need_the_time_key() {
    let text = "created_at,finished_at\n09:00:00,09:00:05\n09:00:01,09:00:09\n";
    assert_refused(text, &["\"finished_at\"", "time = \"created_at\""]);
    let trace = trace_with(text, "time = 'Finished At'");
    assert_eq!(trace.rows, arrivals(&[0, 4_000]));
}

#[test]
fn two_columns_of_counts_need_the_count_key() {
    assert_refused("time,count,value\n0,1,2\n60,3,4\n", &["set `count`"]);
}

#[test]
fn a_latency_is_not_taken_for_the_time() {
    assert_refused("id,response_time\n1,0.25\n2,0.75\n", &["set `time`"]);
}

#[test]
fn a_date_and_a_time_of_day_in_two_columns_are_joined() {
    let text = "Date,Time,Count\n2024-03-01,23:59,5\n2024-03-02,00:00,7\n";
    assert_eq!(rows(text), minute_bins(&[(0, 5.0), (1, 7.0)]));
    let text = "date,hour,count\n2024-03-01,9,5\n2024-03-02,10,7\n";
    assert_refused(text, &["set `time`"]);
}

#[test]
fn an_unknown_column_lists_the_real_ones() {
    let parts = ["\"hats\"", "\"time\", \"hits\""];
    assert_refused_with("time,hits\n0,5\n", "count = 'hats'", &parts);
}
