#ifndef CW_TRACE_OUTCOME_H
#define CW_TRACE_OUTCOME_H

#include "model/finding.h"
#include "trace/record.h"

// Adds the call with its place, its result, and the driver's reason.
void cw_trace_add_outcome(cw_report *report, cw_finding *finding, const cw_trace *trace,
                          const cw_incident *incident);
// Says that host code which picks by the GPU may be the cause, and what to try.
void cw_trace_add_doubt(cw_report *report, cw_finding *finding, cw_translation_doubt doubt);

#endif
