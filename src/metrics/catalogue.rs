//! The one list of metrics: name, unit, which way is worse, family and meaning.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Bytes,
    Seconds,
    PerSecond,
    /// From 0 to 1.
    Ratio,
    Number,
    Money,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worse {
    Higher,
    Lower,
    Neither,
}

/// The part of a run that a metric describes. A run reports only the families that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Traffic,
    Failures,
    Polling,
    Jobs,
    Ingest,
    Webhooks,
    Live,
    Grading,
}

macro_rules! catalogue {
    ($($metric:ident $name:literal $unit:ident $worse:ident $family:ident $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric {
            $(#[doc = $meaning] $metric,)*
        }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$metric,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$metric => $name,)* }
            }

            pub const fn unit(self) -> Unit {
                match self { $(Self::$metric => Unit::$unit,)* }
            }

            pub const fn worse(self) -> Worse {
                match self { $(Self::$metric => Worse::$worse,)* }
            }

            pub const fn family(self) -> Family {
                match self { $(Self::$metric => Family::$family,)* }
            }

            pub const fn meaning(self) -> &'static str {
                match self { $(Self::$metric => $meaning,)* }
            }
        }
    };
}

catalogue! {
    Requests "requests" Count Higher Traffic "Requests sent to the provider";
    Polls "polls" Count Higher Traffic "Requests to the status endpoint";
    Status200 "status_200" Count Neither Traffic "Answers with status 200";
    Status202 "status_202" Count Neither Traffic "Answers with status 202";
    Status304 "status_304" Count Neither Traffic "Answers with status 304";
    Status429 "status_429" Count Higher Traffic "Answers with status 429";
    Status503 "status_503" Count Higher Traffic "Answers with status 503";
    StatusOther "status_other" Count Higher Traffic "Answers with any other status";
    Timeouts "timeouts" Count Higher Traffic "Requests with no answer within `retry.timeout`";
    ConnectionErrors "connection_errors" Count Higher Traffic "Requests whose connection was refused or reset";
    NotModifiedRatio "not_modified_ratio" Ratio Neither Traffic "304s ÷ (200s + 304s), among polls";
    RefusedRatio "refused_ratio" Ratio Higher Traffic "429s, 503s and rate-limit 403s ÷ requests";
    BytesUp "bytes_up" Bytes Higher Traffic "HTTP/1.1 bytes of requests, headers included";
    BytesDown "bytes_down" Bytes Higher Traffic "HTTP/1.1 bytes of answers received, headers included";
    PeakConcurrency "peak_concurrency" Count Higher Traffic "Most requests at the provider at once, queued or in service";
    PeakPollConcurrency "peak_poll_concurrency" Count Higher Traffic "The same for polls alone";
    PeakRps "peak_rps" PerSecond Higher Traffic "Requests sent in the busiest second";
    LatencyMean "latency_mean_s" Seconds Higher Traffic "Mean time from sending to the answer or timeout; refusals and other errors are left out, as they would make an outage look fast";
    LatencyP50 "latency_p50_s" Seconds Higher Traffic "Median of the same";
    LatencyP95 "latency_p95_s" Seconds Higher Traffic "95th percentile of the same";
    LatencyP99 "latency_p99_s" Seconds Higher Traffic "99th percentile of the same";
    LatencyMax "latency_max_s" Seconds Higher Traffic "Greatest of the same";
    EarlyRetries "early_retries" Count Higher Traffic "Requests sent before the Retry-After of a refusal ran out, by the poller or worker that got it";
    EarlyPolls "early_polls" Count Higher Traffic "Requests sent before the Retry-After of a pending job ran out";
    BackgroundRequests "background_requests" Count Neither Traffic "Requests sent by background traffic";
    BackgroundRefusedRatio "background_refused_ratio" Ratio Higher Traffic "The refused ratio of background traffic alone";
    BackgroundUnserved "background_unserved" Count Higher Traffic "Background arrivals that were given up, or still waiting at the end";
    Cost "cost" Money Higher Traffic "What the run's requests, records and bytes cost at `prices`; unknown without them";
    Overloaded "overloaded" Number Higher Traffic "1 if arrivals that state no end are at or above μ, faults aside, whatever `grace` then clears; otherwise 0";
    RunTime "run_time_s" Seconds Neither Traffic "When the run ended";
    FailuresThrottled "failures_throttled" Count Higher Failures "Failed requests classed as throttled";
    FailuresTransient "failures_transient" Count Higher Failures "Failed requests classed as transient; a batch with records turned away counts once";
    FailuresPermanent "failures_permanent" Count Higher Failures "Failed requests classed as permanent; a batch with invalid records counts once";
    FailuresAuthentication "failures_authentication" Count Higher Failures "Failed requests classed as authentication";
    FailuresQuota "failures_quota" Count Higher Failures "Failed requests classed as quota";
    FailuresIndeterminate "failures_indeterminate" Count Higher Failures "Writes whose effect the client could not know";
    FailuresReview "failures_review" Count Higher Failures "Failed requests that fit no class";
    IndeterminateRatio "indeterminate_ratio" Ratio Higher Failures "Indeterminate failures ÷ requests";
    BreakerOpens "breaker_opens" Count Neither Failures "Times the circuit breaker opened";
    OverloadAfterFault "overload_after_fault_s" Seconds Higher Failures "For how long after the last fault ended most new requests still timed out or got 503; `inf` if until arrivals ended, and unknown if another fault never ends";
    JobsStarted "jobs_started" Count Neither Polling "Pollers started: completed + partial + failed + cancelled + interrupted + unfinished";
    JobsCompleted "jobs_completed" Count Lower Polling "Jobs seen to complete";
    JobsPartial "jobs_partial" Count Higher Polling "Jobs seen to end with some sources failed";
    JobsFailed "jobs_failed" Count Higher Polling "Jobs seen to fail";
    JobsCancelled "jobs_cancelled" Count Neither Polling "Jobs that their poller cancelled";
    JobsInterrupted "jobs_interrupted" Count Higher Polling "Pollers stopped by a permanent error or a local limit";
    JobsUnfinished "jobs_unfinished" Count Higher Polling "Pollers still at work when the run ended";
    JobsDuplicated "jobs_duplicated" Count Higher Polling "Jobs created for a poller beyond its first";
    DetectionLagMean "detection_lag_mean_s" Seconds Higher Polling "Mean time from a terminal state being published to its being seen; an interrupted or unseen job counts as `inf`";
    DetectionLagP50 "detection_lag_p50_s" Seconds Higher Polling "Median of the same";
    DetectionLagP95 "detection_lag_p95_s" Seconds Higher Polling "95th percentile of the same";
    DetectionLagP99 "detection_lag_p99_s" Seconds Higher Polling "99th percentile of the same";
    DetectionLagMax "detection_lag_max_s" Seconds Higher Polling "Greatest of the same";
    TurnaroundMean "turnaround_mean_s" Seconds Higher Polling "Mean time from a poller's start to its seeing the job's end; a poller that never saw it counts as `inf`, and one that cancelled is left out";
    TurnaroundP50 "turnaround_p50_s" Seconds Higher Polling "Median of the same";
    TurnaroundP95 "turnaround_p95_s" Seconds Higher Polling "95th percentile of the same";
    TurnaroundP99 "turnaround_p99_s" Seconds Higher Polling "99th percentile of the same";
    TurnaroundMax "turnaround_max_s" Seconds Higher Polling "Greatest of the same";
    TenantFairness "tenant_fairness" Ratio Lower Polling "Jain's index of the tenants' shares of requests not refused: 1 is even";
    TenantRefusedRatioMax "tenant_refused_ratio_max" Ratio Higher Polling "The highest refused ratio of any tenant";
    TenantLagMeanMax "tenant_lag_mean_max_s" Seconds Higher Polling "The highest mean detection lag of any tenant";
    CreationBacklogPeak "creation_backlog_peak" Count Higher Polling "Most pollers that had started and had no job yet";
    CreationCapacity "creation_capacity_per_s" PerSecond Lower Polling "μ of the slowest backlog of such pollers";
    CreationArrivalRate "creation_arrival_rate_per_s" PerSecond Neither Polling "λ of that backlog";
    CreationDrainEstimate "creation_drain_estimate_s" Seconds Higher Polling "B ÷ (μ − λ) of that backlog, or `inf` when μ ≤ λ";
    CreationDrainMeasured "creation_drain_measured_s" Seconds Higher Polling "Time from its peak until it drained";
    JobWaitMean "job_wait_mean_s" Seconds Higher Jobs "Mean time that a job waits for one of `provider.jobs.workers`; one still waiting counts as `inf`";
    JobWaitP50 "job_wait_p50_s" Seconds Higher Jobs "Median of the same";
    JobWaitP95 "job_wait_p95_s" Seconds Higher Jobs "95th percentile of the same";
    JobWaitP99 "job_wait_p99_s" Seconds Higher Jobs "99th percentile of the same";
    JobWaitMax "job_wait_max_s" Seconds Higher Jobs "Greatest of the same";
    JobBacklogPeak "job_backlog_peak" Count Higher Jobs "Most jobs waiting for a worker";
    JobCapacity "job_capacity_per_s" PerSecond Lower Jobs "μ: workers ÷ mean running time";
    JobArrivalRate "job_arrival_rate_per_s" PerSecond Neither Jobs "λ: the stated rate into the slowest backlog, averaged from its peak until drained or `duration`";
    JobDrainEstimate "job_drain_estimate_s" Seconds Higher Jobs "B ÷ (μ − λ) of that backlog, or `inf` when μ ≤ λ";
    JobDrainMeasured "job_drain_measured_s" Seconds Higher Jobs "Time from its peak until it drained";
    RecordsArrived "records_arrived" Count Neither Ingest "Records, the opening backlog included: accepted + rejected + dead-lettered + lost + pending";
    RecordsAccepted "records_accepted" Count Lower Ingest "Records stored and confirmed";
    RecordsRejected "records_rejected" Count Higher Ingest "Records refused for good, by the provider or by validation";
    RecordsDeadLettered "records_dead_lettered" Count Higher Ingest "Records given up, and not replayed since";
    RecordsLost "records_lost" Count Higher Ingest "Records believed done or forgotten, yet not stored";
    RecordsPending "records_pending" Count Higher Ingest "Records still open when the run ended";
    RecordsDuplicated "records_duplicated" Count Higher Ingest "Extra copies that the provider stored";
    RecordsRejectedWithBatch "records_rejected_with_batch" Count Higher Ingest "Rejected records that went with their whole batch, as by a 400 or 413, and not for being invalid";
    RecordsFiltered "records_filtered" Count Neither Ingest "Invalid records and repeats that were stopped before the queue";
    RecordsReplayed "records_replayed" Count Neither Ingest "Dead letters put back in the queue";
    RecordsSent "records_sent" Count Higher Ingest "Sends of a record, every attempt counted";
    AttemptsPerRecord "attempts_per_record" Number Higher Ingest "Sends ÷ distinct records sent";
    AcceptanceLatencyMean "acceptance_latency_mean_s" Seconds Higher Ingest "Mean time from arrival to confirmation; a record that is pending, dead-lettered, lost, or valid and dropped with its batch counts as `inf`";
    AcceptanceLatencyP50 "acceptance_latency_p50_s" Seconds Higher Ingest "Median of the same";
    AcceptanceLatencyP95 "acceptance_latency_p95_s" Seconds Higher Ingest "95th percentile of the same";
    AcceptanceLatencyP99 "acceptance_latency_p99_s" Seconds Higher Ingest "99th percentile of the same";
    AcceptanceLatencyMax "acceptance_latency_max_s" Seconds Higher Ingest "Greatest of the same";
    OldestAgeMax "oldest_age_max_s" Seconds Higher Ingest "Greatest age of a waiting record";
    WithinDeadlineRatio "within_deadline_ratio" Ratio Lower Ingest "Valid records confirmed within `ingest.deadline` ÷ valid records arrived";
    BacklogPeak "backlog_peak" Count Higher Ingest "Most records waiting at once. A record waits until it is confirmed or given up, also while it is in flight";
    Capacity "capacity_per_s" PerSecond Lower Ingest "μ of the slowest backlog: the lowest ceiling × (1 − `reject_retryable`) if the clients reach it, and otherwise what they achieve while a backlog stands";
    ArrivalRate "arrival_rate_per_s" PerSecond Neither Ingest "λ: the stated rate into the slowest backlog, averaged from its peak until drained or `duration`";
    DrainEstimate "drain_estimate_s" Seconds Higher Ingest "B ÷ (μ − λ) of that backlog, or `inf` when μ ≤ λ";
    DrainMeasured "drain_measured_s" Seconds Higher Ingest "Time from its peak until it drained; unknown if over 1% of B was given up, or if only the end of arrivals drained it";
    QuotaUsed "quota_used" Count Higher Ingest "Units of `provider.quota` spent in the run";
    QuotaExhaustedAt "quota_exhausted_at_s" Seconds Lower Ingest "When the quota first ran out; `inf` if it never did";
    Deliveries "deliveries" Count Higher Webhooks "Webhook requests sent, redeliveries included";
    Redeliveries "redeliveries" Count Higher Webhooks "Deliveries sent again after a failure";
    PeakDeliveries "peak_deliveries_per_s" PerSecond Higher Webhooks "Deliveries in the busiest second";
    PeakRedeliveries "peak_redeliveries_per_s" PerSecond Higher Webhooks "Redeliveries in their busiest second";
    DeliveriesAbandoned "deliveries_abandoned" Count Higher Webhooks "Webhooks that the sender gave up on";
    FalseAcks "false_acks" Count Higher Webhooks "Deliveries acknowledged and then not stored";
    EventsPublished "events_published" Count Neither Webhooks "Shipment events published: applied + lost";
    EventsApplied "events_applied" Count Lower Webhooks "Events applied at least once";
    EventsLost "events_lost" Count Higher Webhooks "Events never applied by the end";
    EventsPending "events_pending" Count Higher Webhooks "Lost events that were still due for delivery or with the consumers";
    EventsWronglyMerged "events_wrongly_merged" Count Higher Webhooks "Lost events that were discarded as copies of a different event";
    EventsAppliedTwice "events_applied_twice" Count Higher Webhooks "Events applied more than once";
    EventsReconciled "events_reconciled" Count Neither Webhooks "Events first stored by reconciliation";
    WrongFinalStates "wrong_final_states" Count Higher Webhooks "Shipments whose stored status is not their latest event's";
    DownstreamWrites "downstream_writes" Count Higher Webhooks "Writes that the consumers made";
    ReconciliationRequests "reconciliation_requests" Count Higher Webhooks "Requests that reconciliation sent";
    ProcessingLagMean "processing_lag_mean_s" Seconds Higher Webhooks "Mean time from an event's publication to its first application; a lost event counts as `inf`";
    ProcessingLagP50 "processing_lag_p50_s" Seconds Higher Webhooks "Median of the same";
    ProcessingLagP95 "processing_lag_p95_s" Seconds Higher Webhooks "95th percentile of the same";
    ProcessingLagP99 "processing_lag_p99_s" Seconds Higher Webhooks "99th percentile of the same";
    ProcessingLagMax "processing_lag_max_s" Seconds Higher Webhooks "Greatest of the same";
    ConsumerBacklogPeak "consumer_backlog_peak" Count Higher Webhooks "Most stored events waiting for the consumers";
    ConsumerCapacity "consumer_capacity_per_s" PerSecond Lower Webhooks "μ: their rate ÷ writes per event";
    ConsumerArrivalRate "consumer_arrival_rate_per_s" PerSecond Neither Webhooks "λ: the stated rate into the slowest backlog, averaged from its peak until drained or `duration`";
    ConsumerDrainEstimate "consumer_drain_estimate_s" Seconds Higher Webhooks "B ÷ (μ − λ) of that backlog, or `inf` when μ ≤ λ";
    ConsumerDrainMeasured "consumer_drain_measured_s" Seconds Higher Webhooks "Time from its peak until it drained";
    SendLatenessP99 "send_lateness_p99_s" Seconds Neither Live "99th percentile of how late a live run sent its own requests";
    SendLatenessMax "send_lateness_max_s" Seconds Neither Live "Greatest of the same";
    SocketBytesUp "socket_bytes_up" Bytes Neither Live "Bytes of requests, counted on the sockets";
    SocketBytesDown "socket_bytes_down" Bytes Neither Live "Bytes of answers, counted on the sockets";
    PollsUnconditional "polls_unconditional" Count Higher Grading "Polls without If-None-Match after an ETag was given";
    PollsAfterTerminal "polls_after_terminal" Count Higher Grading "Polls of a job whose terminal state had been sent";
    RecordsResentInvalid "records_resent_invalid" Count Higher Grading "Records sent again after being rejected for good";
    RecordsResentAccepted "records_resent_accepted" Count Higher Grading "Records sent again after being confirmed";
    SynchronisedBursts "synchronised_bursts" Count Higher Grading "Times that many waiting requests came back together";
    Evictions "evictions" Count Neither Grading "Clients, jobs, keys and records forgotten to keep memory bounded";
}

impl Metric {
    /// Whether it counts harm: work that was lost, doubled or done wrong, or load that cannot be
    /// carried. Every command judges by this one list.
    pub const fn is_harm(self) -> bool {
        matches!(
            self,
            Self::BackgroundUnserved
                | Self::Overloaded
                | Self::JobsInterrupted
                | Self::JobsUnfinished
                | Self::JobsDuplicated
                | Self::RecordsDeadLettered
                | Self::RecordsLost
                | Self::RecordsPending
                | Self::RecordsDuplicated
                | Self::RecordsRejectedWithBatch
                | Self::EventsLost
                | Self::EventsAppliedTwice
                | Self::WrongFinalStates
        )
    }
}
