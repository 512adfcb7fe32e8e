//! The rule by which a node's best split is chosen. This is where the two split statistics meet the tree grower.

use fearless_simd::Simd;

use super::candidates::CandidateFields;
use super::general_log_rank::GeneralLogRankSplitter;
use super::log_rank::{LogRankSplitter, Sweep};
use super::node::{BestSplit, NodeCounts, NodeSamples, SplitCandidate};
use super::poisson::PoissonSplitter;
use super::row_design::Weighing;
use crate::model::{Settings, SplitStatistic};
use crate::seed::SeededRng;

pub struct SplitRule {
    splitter: Splitter,
    /// Random cuts for each candidate field; 0 is all.
    cuts: usize,
    /// What each side of a split has to keep.
    min_leaf: NodeCounts,
    splits: Vec<SplitCandidate>,
}

enum Splitter {
    LogRank(LogRankSplitter),
    GeneralLogRank(GeneralLogRankSplitter),
    Poisson(PoissonSplitter),
}

impl SplitRule {
    pub fn new(settings: &Settings, weighing: Weighing<'_>) -> Self {
        Self {
            splitter: match settings.forest.design().split_statistic {
                SplitStatistic::LogRank if weighing.has_weights_or_delayed_entry() => {
                    Splitter::GeneralLogRank(Default::default())
                }
                SplitStatistic::LogRank => Splitter::LogRank(LogRankSplitter::new()),
                SplitStatistic::PoissonDeviance => Splitter::Poisson(PoissonSplitter::default()),
            },
            cuts: settings.cuts as usize,
            min_leaf: NodeCounts {
                rows: settings.min_leaf_rows,
                events: settings.min_leaf_events.saturating_mul(weighing.event_weight()),
            },
            splits: Vec::new(),
        }
    }

    /// Whether a node has the rows and events for two leaves.
    #[inline(always)]
    pub fn can_split(&self, node: NodeCounts) -> bool {
        let NodeCounts { rows, events } = self.min_leaf;
        node.holds(NodeCounts { rows: rows.saturating_mul(2), events: events.saturating_mul(2).max(1) })
    }

    /// Does the work that all of a node's candidates share.
    #[inline(always)]
    pub fn start_node<S: Simd>(&mut self, simd: S, node: NodeSamples<'_>) {
        match &mut self.splitter {
            Splitter::LogRank(splitter) => splitter.prepare(simd, node),
            Splitter::GeneralLogRank(splitter) => splitter.prepare(node),
            Splitter::Poisson(_) => {}
        }
    }

    /// The best split on one group of candidate fields.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        node: NodeSamples<'_>,
        candidates: &CandidateFields,
        rng: &mut SeededRng,
    ) -> BestSplit {
        match &mut self.splitter {
            Splitter::LogRank(splitter) => {
                candidates.draw_splits(self.cuts, rng, &mut self.splits);
                splitter.best(simd, candidates.codes.rows(), &self.splits, node.counts, self.min_leaf)
            }
            Splitter::GeneralLogRank(splitter) => {
                candidates.draw_splits(self.cuts, rng, &mut self.splits);
                splitter.best(simd, candidates.codes.rows(), &self.splits, node.counts, self.min_leaf)
            }
            // A histogram scores every cut at once, so cuts are listed only where some are to be passed over.
            Splitter::Poisson(splitter) => {
                if self.cuts > 0 {
                    candidates.draw_splits(self.cuts, rng, &mut self.splits);
                }
                let splits = (self.cuts > 0).then_some(self.splits.as_slice());
                splitter.best(simd, node, &candidates.codes, candidates.distinct(), splits, self.min_leaf)
            }
        }
    }
}
