"""The ROS 2 nodes of duskloc. They convert, call and publish; the work is done by the package `duskloc`."""
