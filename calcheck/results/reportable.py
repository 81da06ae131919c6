"""The results that have a report."""

from calcheck.results.assess import AssessResult
from calcheck.results.audit import AuditResult
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.targets import MultiTargetResult

type SingleTargetResult = AssessResult | AuditResult | RecalibrateResult | MonitorResult
type ResultWithTargets = MultiTargetResult | MultiTargetRecalibrateResult | MultiTargetMonitorResult
type ReportableResult = SingleTargetResult | ResultWithTargets
