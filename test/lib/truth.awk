# awk -v measure=COLUMN -f truth.awk TRUTH REPORT: compares what a program told of itself with
# prof's TSV. Exits with 1 for wrong calls or no truth, and 3 if only a time is wrong.
#
# A clock that ticks evenly miscounts each stretch of work by less than a period, which is a
# variance of at most a quarter; and never does worse than random samples would. The kernel's tick
# goes on without a thread, so for the timer clock one that gets its CPU back starts a new stretch.
# To that come the first and last period, and what
# interrupts and a hypervisor add or take.
function tolerance(seconds, stretches,    variance) {
	variance = seconds / period
	if (stretches / 4 < variance)
		variance = stretches / 4
	return period * (1.5 + 3.5 * sqrt(variance)) + 0.04 * seconds
}

NR == FNR {
	if ($1 == "truth") {
		calls[$2] += $3
		time[$2] += $4
		stretches[$2] += $3 ? $3 : 1
		switches[$2] += $5
	}
	next
}

{ split($0, field, "\t") }

FNR == 1 {
	for (i in field)
		at[field[i]] = i
	next
}

{
	got_calls[field[1]] += field[at["calls"]]
	got_time[field[1]] += field[at[measure]]
	if (field[at["samples"]] > 0) {
		samples += field[at["samples"]]
		sampled += field[at["self_seconds"]]
	}
}

END {
	period = samples ? sampled / samples : 0.001
	for (name in calls) {
		told++
		allowed = tolerance(time[name], stretches[name] + (period > 0.0015 ? switches[name] : 0))
		miscounted = measure == "self_seconds" && got_calls[name] != calls[name]
		if (miscounted || (time[name] && (got_time[name] - time[name]) ^ 2 > allowed ^ 2)) {
			printf "%s: told %.0f calls in %s s (give or take %.4f), got %.0f in %s s\n", name,
				calls[name], time[name], allowed, got_calls[name], got_time[name]
			wrong = miscounted || wrong == 1 ? 1 : 3
		}
	}
	exit told ? wrong : 1
}
