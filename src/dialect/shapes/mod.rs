//! Readers for the shapes that several conventions share.

pub mod arguments;
mod definitions;
pub mod ending;
pub mod flattened;
mod history;
mod marks;
pub mod message;
mod node;
mod scan;

pub use definitions::Definitions;
pub use history::{History, RawMessage};
pub use message::{Message, Speaker};
pub use node::Node;
pub use scan::{skip_separators, unescape, value_len};
