//! Resolves the columns that conditions and join keys compare, and adds the conversions they need.

use std::sync::Arc;

use super::node::{ColumnInfo, ConvertedColumn};
use super::scope::NameIndex;
use crate::expr::{ColumnResolver, Conversion, TimeZone};
use crate::filter::ColumnId;
use crate::{ColumnType, Result};

pub(super) struct Binding<'a> {
    pub names: NameIndex<'a>,
    pub columns: &'a mut Vec<ColumnInfo>,
    /// The columns that the plan must compute before the comparisons are evaluated.
    pub converted: &'a mut Vec<ConvertedColumn>,
    pub time_zone: &'a TimeZone,
}

impl ColumnResolver for Binding<'_> {
    fn find_column(&self, name: &str) -> Result<ColumnId> {
        Ok(self.names.find_entry(name)?.id)
    }

    fn get_type(&self, column: ColumnId) -> ColumnType {
        self.columns[column].ty.clone()
    }

    fn get_time_zone(&self) -> &TimeZone {
        self.time_zone
    }

    fn is_always_null(&self, column: ColumnId) -> bool {
        self.columns[column].is_always_null()
    }

    fn holds_uuids(&self, column: ColumnId) -> bool {
        self.columns[column].holds_uuids()
    }

    fn make_comparable(&mut self, mut pair: [ColumnId; 2]) -> Option<[ColumnId; 2]> {
        if pair.into_iter().any(|column| self.is_always_null(column)) {
            return Some(pair);
        }
        for side in 0..2 {
            let (from, other) = (&self.columns[pair[side]], &self.columns[pair[1 - side]]);
            let Some(conversion) = Conversion::find(&from.ty, &other.ty, self.time_zone) else {
                continue;
            };
            let needs_uuids = matches!(conversion, Conversion::TextToUuid);
            if needs_uuids && other.stored.is_some() && !other.holds_uuids() {
                return None;
            }
            let converted = ColumnInfo {
                source: Arc::clone(&from.source),
                name: from.name.clone(),
                ty: conversion.get_output_type(&from.ty),
                stored: None,
            };
            let output = self.columns.len();
            self.converted.push(ConvertedColumn { input: pair[side], output, conversion });
            self.columns.push(converted);
            pair[side] = output;
        }
        self.columns[pair[0]].ty.compares_with(&self.columns[pair[1]].ty).then_some(pair)
    }
}
