"""Files, frames and databases in; tables out."""
