//! A result as the tool returned it, so that one rule works with any framework.

use serde_json::Value;

/// JSON if it is, else its text. Frameworks may encode it again, or wrap it as MCP content or `{"result": …}`.
pub fn parse(result: &str) -> Value {
    serde_json::from_str(result).map_or_else(|_| result.into(), unwrap)
}

fn unwrap(mut value: Value) -> Value {
    let is_text_block = |block: &Value| block["type"] == "text" && block["text"].is_string();
    let is_content =
        |content: &Value| matches!(content.as_array().map(Vec::as_slice), Some([block]) if is_text_block(block));
    match &value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => parse(text),
        Value::Object(fields) if fields.len() == 1 && fields.contains_key("result") => unwrap(value["result"].take()),
        Value::Object(_) if is_content(&value["content"]) && value.get("id").is_none() => {
            unwrap(value["content"].take())
        }
        Value::Array(_) if is_content(&value) => unwrap(value[0]["text"].take()),
        _ => value,
    }
}
