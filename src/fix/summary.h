#ifndef CW_FIX_SUMMARY_H
#define CW_FIX_SUMMARY_H

#include "repair/outcome.h"
#include "trace/trace.h"

// Completes the report of a run with --fix: refusals join the failures that they explain, and repairs follow.
void cw_report_repairs(cw_report *report, const cw_trace *trace, cw_repair_outcomes outcomes, bool as_built);

#endif
