//! Reads, repairs, compiles and caches the schemas of tools. Knows nothing of runs.

mod cost;
mod extent;
pub mod files;
mod library;
mod outline;
mod refs;
mod remembered;
mod repair;
mod schema;
mod tool_list;

pub use library::Library;
pub use outline::{Outline, Place};
pub use remembered::{Owner, Remembered};
pub use schema::{Compiled, Schema};
pub use tool_list::ToolList;
