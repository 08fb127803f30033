//! The table that gives each name in a batch a small number.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use hashbrown::HashTable;

use super::escape::unescape;
use super::token::Text;

/// A name's place in its batch's table. Names repeat, so a policy can work out what it thinks of
/// each one once and keep the answer under [`Symbol::index`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);

impl Symbol {
    /// A small number that is unique within the batch.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(super) struct Names {
    by_symbol: Vec<Arc<str>>,
    by_name: HashMap<Arc<str>, Symbol>,
    /// Spares a name that recurs its unescaping and joining.
    by_spelling: HashTable<Spelling>,
}

struct Spelling {
    prefix: &'static str,
    text: Box<[u8]>,
    symbol: Symbol,
}

impl Names {
    #[inline]
    pub fn get(&self, symbol: Symbol) -> &Arc<str> {
        &self.by_symbol[symbol.index()]
    }

    /// The symbol of `prefix` followed by the string that `text` stands for.
    pub fn intern(&mut self, prefix: &'static str, text: Text) -> Symbol {
        let hash = self.by_name.hasher().hash_one(text);
        let is_same = |known: &Spelling| *known.text == *text && known.prefix == prefix;
        if let Some(known) = self.by_spelling.find(hash, is_same) {
            return known.symbol;
        }
        let symbol = self.symbol(&[prefix, &unescape(text)].concat());
        let rehash = |known: &Spelling| self.by_name.hasher().hash_one(&known.text);
        self.by_spelling.insert_unique(
            hash,
            Spelling { prefix, text: text.into(), symbol },
            rehash,
        );
        symbol
    }

    pub fn symbol(&mut self, name: &str) -> Symbol {
        if let Some(symbol) = self.by_name.get(name) {
            return *symbol;
        }
        let (symbol, name) = (Symbol(self.by_symbol.len() as u32), Arc::from(name));
        self.by_symbol.push(Arc::clone(&name));
        self.by_name.insert(name, symbol);
        symbol
    }
}
