use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::traces::{TimeUnit, Unit};

const HEADERS: &[&str] = &[
    "",
    "time\n",
    "time,count\n",
    "date,time,value\n",
    "t_ms;count\n",
    "day,hits\n",
];
/// The values of one file are drawn from one of these, so that many files get past the survey.
const CELLS: &[&str] = &[
    "0 1 60 61 -5 1e15 1e-300 1e32767 0e99 45352.5 1709283600 99999999999999999999999999999999",
    "0 1 2 9223372036854775807 -9223372036854775807 106751.99 -106751.99 1e-9",
    "1677-09-22 2262-04-11T23:47:16 1970-01-01 0000-01-01 03/04/24 13/04/2024 5 7",
    "00:00 23:59:60 12:00 18:00 06:00 12:00AM 1:00+14:00 1:00-14 3",
    "Total NaN \" é:é 1:00+é1é 1,234 1.234 −1 -- # (3 1:1: 2024: \u{feff} \0 5",
];

fn files() -> impl Strategy<Value = String> {
    (select(HEADERS), select(CELLS), 1..4_usize).prop_flat_map(|(header, cells, width)| {
        let cell = select(cells.split(' ').collect::<Vec<_>>());
        let row = prop::collection::vec(cell, width).prop_map(|cells| cells.join(","));
        prop::collection::vec(row, 0..6).prop_map(move |rows| header.to_owned() + &rows.join("\n"))
    })
}

fn layouts() -> impl Strategy<Value = Layout> {
    let count = select(&[None, None, Some("none"), Some("2")][..]);
    let unit = select(
        &[
            None,
            Some(Unit::Count),
            Some(Unit::PerSecond),
            Some(Unit::RunningTotal),
        ][..],
    );
    let time_unit = select(&[None, Some(TimeUnit::Days), Some(TimeUnit::Nanoseconds)][..]);
    let bin = select(&[None, None, None, Some(0), Some(1), Some(u64::MAX)][..]);
    (count, unit, time_unit, bin).prop_map(|(count, unit, time_unit, bin)| Layout {
        count: count.map(str::to_owned),
        unit,
        time_unit,
        bin: bin.map(Duration::from_nanos),
        ..Layout::default()
    })
}

fn assert_sound(result: Result<Trace, TraceError>) {
    let Ok(Trace { rows, reading, .. }) = result else {
        return;
    };
    assert!(reading.starts_with("Read "));
    match rows {
        Rows::Arrivals(offsets) => assert!(offsets[0].is_zero() && offsets.is_sorted()),
        Rows::Bins(bins) => {
            assert!(
                bins.iter()
                    .all(|bin| !bin.width.is_zero() && bin.count >= 0.0)
            );
            let total: f64 = bins.iter().map(|bin| bin.count).sum();
            assert!(total.is_finite(), "{reading}");
            assert!(bins.windows(2).all(|pair| pair[0].end() <= pair[1].start));
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn extreme_values_give_sound_rows_or_an_error(text in files(), layout in layouts()) {
        assert_sound(read_bytes(text, &layout));
    }

    #[test]
    fn damaged_bytes_give_sound_rows_or_an_error(
        text in files(),
        damage in prop::collection::vec(any::<(usize, u8)>(), 1..8),
    ) {
        let mut bytes = text.into_bytes();
        for (place, byte) in damage {
            bytes.insert(place % (bytes.len() + 1), byte);
        }
        assert_sound(read_bytes(bytes, &Layout::default()));
    }

    #[test]
    fn no_arrival_is_lost_or_moved(
        mut millis in prop::collection::vec(0..100_000_u64, 1..20),
        separator in select(&[',', ';', '\t'][..]),
        header in any::<bool>(),
    ) {
        let mut text = if header { format!("Log\nuser{separator}when\n") } else { String::new() };
        for offset in &millis {
            text += &format!("ann{separator}{}\n", 1_709_283_600_000 + offset);
        }
        millis.sort_unstable();
        let offsets: Vec<_> = millis.iter().map(|offset| offset - millis[0]).collect();
        prop_assert_eq!(rows(&text), arrivals(&offsets));
    }
}
