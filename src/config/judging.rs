//! Settings for reading and judging calls.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Content {
    pub drop: bool,
    /// Attribute keys to keep besides the built-in ones. A trailing `*` matches any ending.
    pub keep: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schemas {
    pub paths: Vec<PathBuf>,
    pub assert_formats: bool,
}

/// The attribute names under which a team's own spans record a tool call.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub tool: String,
    pub call_id: Option<String>,
    pub arguments: Option<String>,
    pub result: Option<String>,
    pub error: Option<String>,
    pub exit_code: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grounding {
    pub enabled: bool,
    pub ignore: Vec<GroundingException>,
}

impl Default for Grounding {
    fn default() -> Self {
        Self { enabled: true, ignore: Vec::new() }
    }
}

/// What is left out matches anything.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroundingException {
    pub tool: Option<String>,
    pub parameter: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    #[serde(with = "humantime_serde")]
    pub settle_after_root: Duration,
    #[serde(with = "humantime_serde")]
    pub settle_after_silence: Duration,
    #[serde(with = "humantime_serde")]
    pub count_within: Duration,
    #[serde(with = "humantime_serde")]
    pub remember_for: Duration,
}

impl Default for Runs {
    fn default() -> Self {
        Self {
            settle_after_root: Duration::from_secs(15),
            settle_after_silence: Duration::from_mins(5),
            count_within: Duration::from_mins(1),
            remember_for: Duration::from_mins(30),
        }
    }
}
