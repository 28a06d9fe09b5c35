//! Rust's threads, unwinding, files and child processes.

use std::collections::HashSet;
use std::process::Command;
use std::{fs, sync, thread};

fn main() {
    let (sender, receiver) = sync::mpsc::channel();
    thread::scope(|scope| {
        (0..4).for_each(|number| drop(scope.spawn(move || number * number).join().map(|n| sender.send(n))))
    });
    println!("{}", receiver.try_iter().collect::<HashSet<i32>>().iter().sum::<i32>());
    println!("{}", thread::spawn(|| std::panic::resume_unwind(Box::new(()))).join().is_err());
    fs::write("file", "contents").unwrap();
    println!("{:?}", Command::new("cat").arg("file").output().unwrap());
}
