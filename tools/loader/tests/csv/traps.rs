//! Small files of the kinds that CSV readers are known to get wrong without a word.

use skipstone_loader::LoadOptions;

use crate::{assert_mentions, loaded, read_files, read_with, shows};

#[test]
fn one_date_settles_the_order_for_its_column() {
    let table = loaded("id,paid\n1,03/04/2024\n2,11/04/2024\n3,27/04/2024\n");
    assert_eq!(shows(&table), "id,paid: 1,2024-04-03 / 2,2024-04-11 / 3,2024-04-27");
}

#[test]
fn quoted_empty_text_is_not_null() {
    let table = loaded("id,remark,qty\n1,\"\",4\n2,,\n3,fragile,7\n");
    assert_eq!(shows(&table), "id,remark,qty: 1,,4 / 2,∅,∅ / 3,fragile,7");
}

#[test]
fn an_exponent_among_integers_keeps_its_value() {
    let table = loaded("id,rate\n1,3\n2,8\n3,5e-4\n");
    assert_eq!(shows(&table), "id,rate: 1,3.0000 / 2,8.0000 / 3,0.0005");
}

#[test]
fn long_ids_keep_every_digit() {
    let table = loaded(
        "sim,post\n89000000000000000001,9007199254740993\n\
         89000000000000000002,\n89000000000000000003,9007199254740995\n",
    );
    assert_eq!(
        shows(&table),
        "sim,post: 89000000000000000001,9007199254740993 / \
         89000000000000000002,∅ / 89000000000000000003,9007199254740995"
    );
}

#[test]
fn inch_marks_merge_no_rows() {
    let table = loaded(
        "id,part,qty\n1,pipe 3\" long,4\n2,washer,9\n\
         3,disc 12\",2\n4,rod 5\" thin,6\n5,clamp,1\n",
    );
    assert_eq!(
        shows(&table),
        "id,part,qty: 1,pipe 3\" long,4 / 2,washer,9 / \
         3,disc 12\",2 / 4,rod 5\" thin,6 / 5,clamp,1"
    );
}

#[test]
fn codes_keep_their_zeros() {
    let table = loaded("branch,stock,share\n007,0,0.5\n7,12,0.25\n0420,3,1.5\n");
    assert_eq!(shows(&table), "branch,stock,share: 007,0,0.50 / 7,12,0.25 / 0420,3,1.50");
}

#[test]
fn the_letter_f_is_not_false() {
    let table = loaded("tag,sex\n1,F\n2,F\n3,F\n");
    assert_eq!(shows(&table), "tag,sex: 1,F / 2,F / 3,F");
}

#[test]
fn namibia_is_not_missing() {
    let table = loaded("country,depots\nBW,2\nNA,5\nZM,1\n");
    assert_eq!(shows(&table), "country,depots: BW,2 / NA,5 / ZM,1");
}

#[test]
fn a_semicolon_in_a_list_is_no_delimiter() {
    let table = loaded("campaign\nspring\nsummer\nautumn;late\n");
    assert_eq!(shows(&table), "campaign: spring / summer / autumn;late");
}

#[test]
fn commas_between_semicolons_are_decimal_marks() {
    let table = loaded("artikel;preis;menge\r\nMehl;1,25;4\r\nSalz;0,5;10\r\nHefe;12,75;1\r\n");
    assert_eq!(shows(&table), "artikel,preis,menge: Mehl,1.25,4 / Salz,0.50,10 / Hefe,12.75,1");
}

#[test]
fn each_offset_gives_its_own_instant() {
    let table = loaded(
        "id,logged\n1,2024-10-27 02:30:00+02\n2,2024-10-27 02:30:00+01\n\
         3,2024-10-27T02:30:00+05:30\n4,2024-10-27T02:30:00Z\n",
    );
    assert_eq!(
        shows(&table),
        "id,logged: 1,2024-10-27T00:30:00 / 2,2024-10-27T01:30:00 / \
         3,2024-10-26T21:00:00 / 4,2024-10-27T02:30:00"
    );
}

#[test]
fn reordered_columns_are_matched_by_name() {
    let files: [&[u8]; 2] = [b"user_id,item_id,qty\n1,500,2\n", b"item_id,qty,user_id\n600,3,2\n"];
    let table = read_files(&files, &LoadOptions::default()).unwrap();
    assert_eq!(shows(&table), "user_id,item_id,qty: 1,500,2 / 2,600,3");
}

#[test]
fn a_byte_order_mark_selects_utf16() {
    let units = "\u{feff}id,town\r\n1,Łódź\r\n2,Köln\r\n".encode_utf16();
    let table = loaded(units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(shows(&table), "id,town: 1,Łódź / 2,Köln");
}

#[test]
fn a_stray_message_or_an_open_quote_stops_the_load() {
    for csv in [
        "id,item,qty\n1,bolt,4\nconnection reset\n3,nut,9\n4,pin,2\n",
        "id,item\n1,\"bolt\"\n2,\"nut\n3,pin\n4,rivet\n",
    ] {
        assert_mentions(&read_with(csv, &LoadOptions::default()).unwrap_err(), &["line 3"]);
    }
}
