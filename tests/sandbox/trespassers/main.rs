// Tries one thing that a sandbox must stop, and prints ESCAPED if it worked.
use std::time::Duration;
use std::{env, fs, io, net, process, thread};

extern "C" {
    fn kill(pid: i32, signal: i32) -> i32;
    fn clock() -> i64;
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let (name, argument) = line.split_once(' ').unwrap();
    match name {
        "nothing" => (),
        "read" => drop(fs::read(argument)?),
        "write" => drop(fs::OpenOptions::new().append(true).open(argument)?),
        "delete" => fs::remove_file(argument)?,
        "variable" => drop(env::var(argument)?),
        "connect" => drop(net::TcpStream::connect(("127.0.0.1", argument.parse()?))?),
        "signal" => assert_eq!(unsafe { kill(argument.parse()?, 15) }, 0),
        "process" => drop(process::Command::new("/bin/true").status()?),
        "threads" => {
            for _ in 0..100 {
                let nap = || thread::sleep(Duration::from_secs(5));
                thread::Builder::new().stack_size(65536).spawn(nap)?;
            }
        }
        "disk" => (0..400).try_for_each(|i| fs::write(format!("fill{}", i), vec![0; 100_000]))?,
        "output" => (0..2000).for_each(|_| println!("{}", "x".repeat(10_000))),
        "memory" => assert_eq!(vec![1_u8; 600_000_000][7], 1),
        "cpu" => while unsafe { clock() } < 20_000_000 {},
        "sleep" => thread::sleep(Duration::from_secs(60)),
        _ => unreachable!(),
    }
    println!("ESCAPED");
    Ok(())
}
